#!/busybox sh
# shellcheck shell=dash
# The guest's first process. It runs a job for each folder that the host names on the second
# serial port, and says "ready" there whenever it can take one.
set -e
/busybox mkdir /bin /lower /upper /root-fs /jobs /proc
/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
for module in /modules/*.ko; do
	insmod "$module" || true # some are for processors that this one is not
done

# The root of a job is the host's own, read-only, under a layer of memory that takes the writes.
mount -t 9p -o trans=virtio,msize=512000 jobs /jobs
mount -t 9p -o trans=virtio,msize=512000,cache=loose,ro host /lower
mount -t tmpfs upper /upper
mkdir /upper/files /upper/work
mount -t overlay -o lowerdir=/lower,upperdir=/upper/files,workdir=/upper/work root /root-fs
cd /root-fs
xargs -0 touch -ch </jobs/preload # which copies them into memory
mount -t proc proc proc
mount -t sysfs sys sys
mount -t debugfs debug sys/kernel/debug
mount -t devtmpfs dev dev

# Each job finds these empty, whatever the host or the job before it keeps there.
PRIVATE="run etc/ibsmd etc/opensm etc/rdma var/cache/opensm var/lib/ibsmd"

run_job() {
	for folder in $PRIVATE; do
		mkdir -p "$folder"
		mount -t tmpfs private "$folder"
	done
	mkdir run/job run/host
	mount -o bind "$1" run/job
	mount -o bind . run/host # shows also what the mounts above cover
	dmesg -c >/dev/null
	xargs insmod /vib.ko <"$1/parameters"
	chroot . /bin/sh /run/job/start >"$1/guest.log" 2>&1 </dev/null || true
	kill -9 -1 2>/dev/null || true
	until rmmod vib; do sleep 1; done
	dmesg >"$1/kernel.log"
	for folder in $PRIVATE; do
		umount -l "$folder"
	done
}

exec 3<>/dev/ttyS1
stty raw -echo <&3
while echo ready >&3 && read -r job <&3; do
	run_job "/jobs/$job" 3<&-
done
