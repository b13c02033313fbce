"""The packages name every library, and everything that is meant for users is installed."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MESON = (ROOT / "meson.build").read_text()
SPEC = (ROOT / "packaging/ibsmd.spec").read_text()
LIBRARIES = set(re.findall(r"\bdependency\('([^']+)'", MESON)) - {"threads"}


def test_the_packages_have_the_project_s_version():
    version = re.search(r"\bversion: '(.*?)'", MESON)[1]
    assert re.search(r"Version: +(.*)", SPEC)[1] == version
    assert (ROOT / "debian/changelog").read_text().startswith(f"ibsmd ({version})")


def test_the_packages_need_every_library():
    assert LIBRARIES and set(re.findall(r"pkgconfig\((.*?)\)", SPEC)) == LIBRARIES
    stems = {re.sub(r"^lib|-.*", "", library) for library in LIBRARIES}
    for listing in "debian/control", "scripts/packages.sh":
        text = (ROOT / listing).read_text()
        assert not [stem for stem in stems if not re.search(rf"lib{stem}\S*-dev", text)], listing


def test_everything_in_etc_man_and_docs_is_installed(build):
    installed = [Path(path).resolve() for path in
                 json.loads((build.dir / "meson-info/intro-installed.json").read_text())]
    names = {path.name for path in installed}
    files = [path for folder in ("etc", "man", "docs") for path in (ROOT / folder).rglob("*")
             if path.is_file() and path.name != "meson.build"]
    assert not [path for path in files if not set(installed) & {path, *path.parents}
                and not (path.suffix in (".in", ".scd") and path.stem in names)]
