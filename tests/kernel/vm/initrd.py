"""Builds the guest's initrd: BusyBox, init.sh, Linux's own modules and ours."""

import hashlib
import lzma
import re
import shutil
import tempfile
from pathlib import Path

from .kernel import CACHE, Kernel, run

HERE = Path(__file__).resolve().parent
INIT, VIB = HERE / "init.sh", HERE.parent / "vib"
MODULES = ["virtio_pci", "9pnet_virtio", "9p", "overlay", "ib_umad", "ib_ipoib", "rdma_ucm"]


def stock_modules(kernel: Kernel) -> dict[str, bytes]:
    """MODULES and all that they depend on, in an order in which they load."""
    files = {path.name.split(".")[0].replace("-", "_"): path
             for path in kernel.root.glob("**/modules/**/*.ko.xz")}
    modules: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in files and name not in modules:  # one that has no file is built in
            code = lzma.decompress(files[name].read_bytes())
            for other in re.findall(rb"\0depends=([^\0]*)", code)[0].decode().split(","):
                add(other.replace("-", "_"))
            modules[name] = code

    for name in MODULES:
        add(name)
    return modules


def build_vib(kernel: Kernel, folder: Path, module: Path) -> None:
    shutil.copytree(VIB, folder, copy_function=shutil.copyfile)
    run("make", "-j2", "-C", kernel.headers, f"M={folder}", "CONFIG_DEBUG_INFO_BTF_MODULES=",
        "modules")
    run("strip", "-g", "-o", module, folder / "vib.ko")


def initrd_for(kernel: Kernel) -> Path:
    """The initrd, which is kept in the cache under a digest of all that it is made from."""
    sources = [kernel.image, Path(__file__), INIT, *sorted(VIB.iterdir())]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    initrd = CACHE / f"initrd-{digest.hexdigest()[:12]}"
    if initrd.exists():
        return initrd
    with tempfile.TemporaryDirectory(dir=CACHE) as temporary:
        folder = Path(temporary)
        image = folder / "image"
        (image / "modules").mkdir(parents=True)
        for number, (name, code) in enumerate(stock_modules(kernel).items()):
            (image / f"modules/{number:02}-{name}.ko").write_bytes(code)
        build_vib(kernel, folder / "vib", image / "vib.ko")
        shutil.copy(kernel.busybox, image)
        shutil.copyfile(INIT, image / "init")
        (image / "init").chmod(0o755)
        run("sh", "-c", "find . | ./busybox cpio -o -H newc >../initrd", cwd=image)
        (folder / "initrd").rename(initrd)
    return initrd
