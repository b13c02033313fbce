# shellcheck shell=bash disable=SC2034
# What the scripts need of Debian or Ubuntu, and how they get it. Sourced from the top folder.

BUILD_PACKAGES=(
	gcc libc6-dev meson ninja-build pkg-config libcrypt-dev libedit-dev libglib2.0-dev
	libgnutls28-dev libibmad-dev libibumad-dev libjansson-dev libmicrohttpd-dev libsqlite3-dev
	libcurl4-openssl-dev libsystemd-dev libuv1-dev libxxhash-dev libyaml-dev scdoc
)
LAB_PACKAGES=(check ibsim-utils infiniband-diags libibnetdisc-dev libumad2sim0 python3)
TEST_PACKAGES=(
	curl flake8 graphviz libnss-wrapper mypy openssl python3-pytest python3-pytest-xdist
	poppler-utils python3-yaml shellcheck socat
)
KERNEL_TEST_PACKAGES=(iproute2 iputils-ping libelf1 make qemu-system-x86)
LLVM=14 # each release of clang-format and clang-tidy judges a little differently
UNPACKED=$PWD/build-tools

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

apt_get() {
	local sudo=()
	if ((EUID)); then
		command -v sudo >/dev/null || die "no sudo here; as root, run: apt-get $*"
		sudo=(sudo)
	fi
	"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 "$@"
}

refresh_package_lists() {
	[[ ${refreshed-} ]] && return
	apt_get update || echo "some package lists could not be refreshed" >&2
	refreshed=yes
}

# Installs those of the packages that are missing.
need() {
	local package missing=()
	if ! command -v dpkg-query >/dev/null; then
		echo "not Debian or Ubuntu; assuming the equivalents of: $*" >&2
		return
	fi
	for package; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0
	echo "Installing ${missing[*]}"
	refresh_package_lists
	apt_get install -y --no-install-recommends "${missing[@]}"
}

# need_program PROGRAM PACKAGE: for a package that would enable a service, such as a second
# subnet manager. It is unpacked into ./build-tools, and only its libraries are installed.
need_program() {
	local libraries
	[[ :$PATH: == *:$UNPACKED/usr/bin:* ]] || PATH+=:$UNPACKED/usr/bin:$UNPACKED/usr/sbin
	command -v "$1" >/dev/null && return
	refresh_package_lists
	mapfile -t libraries < <(LC_ALL=C apt-cache depends "$2" |
		awk '$1 == "Depends:" && $2 ~ /^lib/ && $2 !~ /^libjs/ { print $2 }')
	need "${libraries[@]}"
	mkdir -p "$UNPACKED"
	(cd "$UNPACKED" && apt-get -q download "$2" && dpkg-deb -x "$2"_*.deb . && rm "$2"_*.deb)
}

# available PACKAGE...: prints the first that this release has.
available() {
	local package
	[[ $(apt-get indextargets) ]] || refresh_package_lists >&2
	for package; do
		if [[ $(LC_ALL=C apt-cache policy "$package") == *'Candidate: '[0-9]* ]]; then
			echo "$package"
			return
		fi
	done
	return 1
}

# Fetches the kernel of tests/kernel unless it is in the cache, and prints the compiler flags for
# a module, one on each line. Where no package of it exists, prints why, and returns NO_KERNEL.
NO_KERNEL=77
kernel_flags() {
	/usr/bin/python3 tests/kernel/vm/kernel.py >/dev/null 2>&1 || # the lists may be out of date
		! command -v apt-get >/dev/null || (refresh_package_lists) >&2
	/usr/bin/python3 tests/kernel/vm/kernel.py
}

# configure FOLDER [OPTION...]: sets up a build folder unless there is one.
configure() {
	local output
	[[ -f $1/build.ninja ]] || output=$(meson setup "$@" 2>&1) || die "$output"
}

# compile FOLDER [TARGET...]: shows progress on a terminal, and elsewhere only what goes wrong.
compile() {
	if [[ -t 1 ]]; then
		ninja -k 0 -C "$@"
	else
		ninja -k 0 -C "$@" | sed '/^\[[0-9/]*\] \|^ninja: \(Entering\|no work\)/d'
	fi
}

PATH+=:/usr/sbin:/sbin # where Debian keeps the InfiniBand tools
