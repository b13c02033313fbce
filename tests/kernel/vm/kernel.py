"""Debian's kernel, its headers and BusyBox, unpacked into the user's cache.

They are never installed, since installing a kernel or BusyBox rewrites /boot.
As a program, prints the compiler flags for the module, or why there are none.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Optional, Union

SERIES = "6.12"  # the interface for InfiniBand drivers changes from one series to the next
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ibsmd"
EXIT_SKIPPED = 77


class Unavailable(Exception):
    """This system has no suitable kernel package."""


def run(*command: Union[str, Path], cwd: Optional[Path] = None) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, cwd=cwd, env={**os.environ, "LC_ALL": "C"}, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        raise RuntimeError(f"{shlex.join(words)} failed:\n{done.stdout}")
    return done.stdout


def packaged_version() -> str:
    if platform.machine() != "x86_64":
        raise Unavailable("the guest runs this machine's programs, which must be for x86-64")
    if not shutil.which("apt-cache"):
        raise Unavailable("the guest's kernel comes from Debian, and there is no apt here")
    # The first of these leads to the kernel in Debian 12, and the second in Debian 13.
    listed = run("apt-cache", "search", "--names-only", "--full",
                 f"^linux-headers-({SERIES}-)?amd64$")
    found = re.search(rf"^Depends: linux-headers-({SERIES}\.\S+)-amd64", listed, re.M)
    if not found:
        raise Unavailable(f"apt lists no Debian package of Linux {SERIES} (Debian 12 and 13 "
                          "have one, 12 among its security updates; run apt-get update)")
    return found[1]


def unpack(version: str, root: Path) -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        folder = Path(name)
        run("apt-get", "download", f"linux-image-{version}-amd64", f"linux-kbuild-{version}",
            f"linux-headers-{version}-amd64", f"linux-headers-{version}-common",
            "busybox-static", cwd=folder)
        for package in folder.glob("*.deb"):
            run("dpkg-deb", "-x", package, folder / "root")
        makefile, = folder.glob("root/usr/src/*-amd64/Makefile")
        makefile.write_text(makefile.read_text().replace("/usr/src/", f"{root}/usr/src/"))
        try:
            (folder / "root").rename(root)
        except OSError:
            if not root.exists():  # or else another run was quicker
                raise


class Kernel:
    def __init__(self) -> None:
        self.root = CACHE / f"linux-{SERIES}"
        if not self.root.exists():
            unpack(packaged_version(), self.root)
        self.image, = self.root.glob("boot/vmlinuz-*")
        self.headers, = self.root.glob("usr/src/*-amd64")
        self.busybox = next(self.root.glob("**/bin/busybox"))

    def compiler_flags(self) -> list[str]:
        common, = self.root.glob("usr/src/*-common")
        folders = [f"-isystem{top}/{folder}{part}" for part in ("", "/uapi")
                   for folder in ("arch/x86/include", "arch/x86/include/generated", "include",
                                  "include/generated")
                   for top in (common, self.headers)]
        first = [f"-include{common}/include/linux/{name}.h"
                 for name in ("compiler-version", "kconfig", "compiler_types")]
        return ["-std=gnu11", "-O2", "-nostdinc", "-D__KERNEL__", "-DMODULE", "-DCC_USING_FENTRY",
                '-DKBUILD_MODNAME="vib"', *folders, *first]


if __name__ == "__main__":
    try:
        print(*Kernel().compiler_flags(), sep="\n")
    except Unavailable as reason:
        print(reason)
        sys.exit(EXIT_SKIPPED)
