"""scripts/try, on the build under test."""

import contextlib
import os
import subprocess

import pytest

from lab.build import ROOT, sanitizer_runtime


def working_folders():
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):  # it has ended, or is another user's
            yield os.readlink(f"/proc/{pid}/cwd")


@pytest.fixture
def attempt(build, tmp_path):
    if sanitizer_runtime(build.ibsmd):
        pytest.skip("scripts/try preloads no sanitizer")

    def run(*words):
        env = os.environ | {"IBSMD_BUILD": str(build.dir), "TMPDIR": str(tmp_path)}
        done = subprocess.run([ROOT / "scripts/try", *words], env=env, capture_output=True,
                              stdin=subprocess.DEVNULL, text=True, timeout=120)
        assert not list(tmp_path.glob("ibsmd-try.*"))
        assert not [folder for folder in working_folders() if str(tmp_path) in folder]
        return done
    return run


def test_shows_the_fabric_and_what_to_type(attempt):
    done = attempt()
    assert done.returncode == 0, done.stderr
    for part in ("SUBNET UP", "node16", "unplug 'leaf1' 5"):
        assert part in done.stdout


def test_takes_a_file_and_commands(attempt, fabric, tmp_path):
    pasted = "$ ibnetdiscover -p\n" + fabric("ft2:2,2,2").run("ibnetdiscover", "-p")
    (tmp_path / "ports").write_text(pasted, newline="\r\n")
    done = attempt("-c", "sminfo; unplug s0 3; until ibsmctl events | grep 'link down'; do :; done",
                   tmp_path / "ports")
    assert "SMINFO_MASTER" in done.stdout
    assert "s0 port 3" in done.stdout


def test_refuses_a_file_that_is_no_dump(attempt):
    done = attempt(ROOT / "LICENSE")
    assert done.returncode
    assert "no nodes found" in done.stderr


def test_the_manager_survives_a_class_that_nobody_serves(attempt):
    done = attempt("-c", "ibping -c 1 -t 100 1; echo AFTER; ibsmctl status")
    assert "100% packet loss" in done.stdout and "SUBNET UP" in done.stdout.partition("AFTER")[2]
