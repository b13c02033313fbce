"""Finds the host's programs for the guest, which sees the host's files."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[3]
PYTHON = "/usr/bin/python3"
TOOLS = ["ibccquery", "ibnetdiscover", "ibstat", "ip", "osmtest", "perfquery", "ping", "saquery",
         "sminfo", "smpquery"]
READ_BY_ALL = ["/etc/group", "/etc/ld.so.cache", "/etc/localtime", "/etc/nsswitch.conf",
               "/etc/passwd"]


def find(name: str) -> Path:
    folders = [os.environ["PATH"], "/usr/sbin", "/sbin", f"{ROOT}/build-tools/usr/sbin"]
    found = shutil.which(os.path.expanduser(name), path=":".join(folders))
    if not found:
        raise FileNotFoundError(f"{name} is missing: build it, or let `scripts/test kernel` "
                                "install what these tests need")
    return Path(found).resolve()


def in_guest(path: Path) -> str:
    """The guest has a /run and a /dev of its own, but shows all host files under /run/host."""
    return f"/run/host{path.resolve()}"


def with_links(path: Path) -> Iterator[Path]:
    """The file that a path names, and each symbolic link on the way to it."""
    for step in [*path.parents, path]:
        if step.is_symlink():
            link = step.parent.resolve() / step.name
            yield link
            yield from with_links(link.parent / os.readlink(link))
    if path.is_file():
        yield path.resolve()


def files_to_preload(programs: list[Path]) -> set[Path]:
    """The guest's clock leaps while it waits for the host's disk, so it reads these at boot."""
    names = [*map(str, programs), PYTHON, *READ_BY_ALL]
    listed = subprocess.run(["ldd", *names], capture_output=True, text=True).stdout
    names += re.findall(r"(?:=> |\t)(/.+) \(0x", listed)
    return {file for name in set(names) for file in with_links(Path(name))}
