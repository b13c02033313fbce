"""One guest under QEMU, which runs job after job. It needs no KVM and has no network."""

import json
import select
import shlex
import subprocess
from pathlib import Path
from typing import Optional

from guest.job import Job

from .initrd import initrd_for
from .kernel import Kernel
from .programs import PYTHON, ROOT, files_to_preload, find, in_guest

PATIENCE_S = 1800  # for a guest that hangs; scenarios set their limits on the guest's clock
KERNEL_OPTIONS = ("console=ttyS0 quiet panic=-1 oops=panic mitigations=off nokaslr tsc=reliable "
                  "init_on_alloc=0 cryptomgr.notests")


class Machine:
    def __init__(self, folder: Path, programs: list[Path]) -> None:
        """The folder is the only one that the guest can write to."""
        self.folder, self.kernel = folder, Kernel()
        self.qemu: Optional[subprocess.Popen[bytes]] = None
        (folder / "preload").write_text("".join(f".{path}\0"
                                                for path in files_to_preload(programs)))

    def boot(self) -> None:
        share = "local,security_model=none,multidevs=remap"
        self.qemu = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", find("qemu-system-x86_64"),
             "-accel", "tcg", "-machine", "q35", "-cpu", "qemu64", "-m", "1024",
             "-icount", "shift=0,sleep=off",  # 1 ns for each instruction; idle time is skipped
             "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
             "-serial", "file:console.log", "-serial", "stdio",
             "-kernel", self.kernel.image, "-initrd", initrd_for(self.kernel),
             "-append", KERNEL_OPTIONS,
             "-virtfs", f"{share},mount_tag=host,path=/,readonly=on",
             "-virtfs", f"{share},mount_tag=jobs,path=."],
            cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        assert self.qemu and self.qemu.stdout
        spoke = select.select([self.qemu.stdout], [], [], PATIENCE_S)[0]
        if not spoke or self.qemu.stdout.readline().strip() != b"ready":
            self.stop()
            console = (self.folder / "console.log").read_text(errors="replace")
            raise RuntimeError(f"the guest {'ended' if spoke else 'hangs'}:\n{console[-4000:]}")

    def run(self, name: str, job: Job, fabric: dict[str, int]) -> Path:
        """Runs a job on a new fabric with these module parameters, and returns its folder."""
        folder = self.folder / name
        folder.mkdir()
        (folder / "job.json").write_text(json.dumps(job))
        (folder / "parameters").write_text(" ".join(f"{key}={fabric[key]}" for key in fabric))
        (folder / "start").write_text(f"cd {shlex.quote(in_guest(ROOT / 'tests/kernel'))}\n"
                                      f"exec {PYTHON} -S -m guest\n")
        if not self.qemu:
            self.boot()
        assert self.qemu and self.qemu.stdin
        self.qemu.stdin.write(f"{name}\n".encode())
        self.wait_until_ready()
        return folder

    def stop(self) -> None:
        if self.qemu:
            self.qemu.kill()
            self.qemu.communicate()
            self.qemu = None
