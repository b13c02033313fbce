"""ibsmd as a process: its options, signals, log and service manager."""

import os
import re
import select
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from lab import wait_for


@pytest.fixture
def lab(fabric):
    return fabric("ft2:2,2,2")


def run(build, *options):
    return subprocess.run([build.ibsmd, *options], capture_output=True, text=True)


def test_help_and_version(build):
    assert "--check-config" in run(build, "--help").stdout
    assert re.fullmatch(r"ibsmd [\d.]+\n", run(build, "--version").stdout)


def test_check_config(build, tmp_path):
    config = tmp_path / "opensm.conf"
    config.write_text("lmc 2\n")
    assert run(build, "--check-config", "-F", config).returncode == 0
    config.write_text("\nlmc 9\n")
    refused = run(build, "--check-config", "-F", config)
    assert refused.returncode == 2
    assert "opensm.conf:2" in refused.stderr


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_stops_cleanly_and_leaves_the_fabric_up(lab, how):
    pid_file = lab.dir / "pid"
    sm = lab.ibsmd("-J", str(pid_file)).wait_up()
    assert pid_file.read_text() == f"{sm.process.pid}\n"
    assert sm.stop(how) == 0
    assert not pid_file.exists()
    assert lab.check()["ok"]


def test_pid_file_of_a_running_daemon_is_left_alone(lab):
    pid_file = lab.dir / "pid"
    pid_file.write_text("left behind by a crash\n")
    sm = lab.ibsmd("-J", str(pid_file)).wait_up()
    second = lab.ibsmd("-J", str(pid_file), host=1)
    assert second.process.wait(lab.patience_s) == 1
    assert "another ibsmd is running" in second.log()
    assert pid_file.read_text() == f"{sm.process.pid}\n"


def test_keys_leave_the_process_title_and_outlast_a_reload(lab):
    sm = lab.ibsmd("-k", "0xabc123", "--sa-key=0xabc124").wait_up()
    assert b"abc12" not in Path(f"/proc/{sm.process.pid}/cmdline").read_bytes()
    reloaded = sm.ctl("reload", "--dry-run")
    assert reloaded.returncode == 0 and "key" not in reloaded.stdout


@pytest.mark.parametrize("key, mode", [("0", 0o644), ("0xabc123", 0o600)])
def test_converted_keys_are_for_the_owner_only(build, tmp_path, key, mode):
    converted = tmp_path / "ibsmd.yaml"
    with converted.open("w") as out:
        converted.chmod(0o644)
        subprocess.run([build.ibsmctl, "config", "convert", "--m-key", key], stdout=out, check=True)
    assert converted.stat().st_mode & 0o777 == mode


def test_once(lab):
    sm = lab.ibsmd("-o")
    assert sm.process.wait(lab.patience_s) == 0
    assert "SUBNET UP" in sm.log()
    assert lab.check()["ok"]


def test_background(lab):
    pid_file = lab.dir / "pid"
    sm = lab.ibsmd("-B", "-J", str(pid_file))
    assert sm.process.wait(lab.patience_s) == 0
    pid = int(pid_file.read_text())
    try:
        assert os.getsid(pid) == pid
        assert Path(f"/proc/{pid}/fd/2").resolve() == Path(os.devnull)
        lab.wait_ok()
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not pid_file.exists(), "the daemon to end")


@pytest.mark.parametrize("mode", [[], ["-B"]])
def test_failed_start_is_reported(lab, mode):
    sm = lab.ibsmd(*mode, "-g", "0x1234")
    assert sm.process.wait(lab.patience_s) == 1
    assert lab.output().count("1234") == 1
    assert "1234" in sm.log()


def test_logs_to_standard_error_by_default(lab):
    lab.ibsmd(log=False)
    wait_for(lambda: re.search(r"^\d{4}-\d\d-\d\d [\d:.]{12} SUBNET UP", lab.output(), re.M))


def test_log_is_reopened(lab):
    sm = lab.ibsmd().wait_up()
    rotated = sm.log_path.rename(sm.dir / "log.1")
    sm.send(signal.SIGUSR1)
    wait_for(sm.log_path.exists, "a new log")
    lab.unlink(lab.trunks[0])
    sm.wait_log("link down")
    assert "link down" not in rotated.read_text()


def test_reload_changes_the_log_level(lab):
    config = lab.dir / "ibsmd.yaml"
    config.write_text("log_level: error\n")
    sm = lab.ibsmd("-F", str(config))
    wait_for(lambda: sm.ctl("status").returncode == 0, "the subnet to come up")
    config.write_text("log_level: info\n")
    sm.send(signal.SIGHUP)
    sm.wait_log("reloaded")
    assert "SUBNET UP" not in sm.log()


@pytest.mark.parametrize("path", ["/dev/full", "/nonexistent/log"])
def test_unwritable_log_does_not_stop_the_fabric(lab, path):
    lab.ibsmd("-f", path, log=False)
    lab.wait_ok()
    assert path == "/dev/full" or f"cannot open the log {path}" in lab.output()


def test_stuck_log_stops_neither_the_fabric_nor_the_exit(lab):
    path = lab.dir / "pipe"
    os.mkfifo(path)
    with open(os.open(path, os.O_RDWR | os.O_NONBLOCK), "wb", buffering=0) as pipe:
        while pipe.write(bytes(select.PIPE_BUF)):
            pass
        sm = lab.ibsmd("-f", str(path), log=False)
        lab.wait_ok()
        lab.unlink(lab.trunks[0])
        lab.wait_ok()
        assert sm.stop() == 0


def test_unusable_folders_do_not_stop_the_fabric(lab):
    nowhere = str(lab.topology / "folder")
    sm = lab.ibsmd(env={"RUNTIME_DIRECTORY": nowhere, "OSM_CACHE_DIR": nowhere}).wait_up()
    assert nowhere in sm.log()
    assert lab.check()["ok"]


def test_tells_systemd(lab):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(lab.dir / "notify"))
        systemd.settimeout(lab.patience_s)
        sm = lab.ibsmd(env={"NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "400000"})
        assert systemd.recv(1024) == b"READY=1"
        heard = []
        while b"STATUS=master, subnet up" not in heard or heard.count(b"WATCHDOG=1") < 2:
            heard.append(systemd.recv(1024))
        sm.send(signal.SIGTERM)
        while systemd.recv(1024) != b"STOPPING=1":
            pass
        assert sm.process.wait(lab.patience_s) == 0


def test_stall_is_reported(lab):
    sm = lab.ibsmd().wait_up()
    sm.send(signal.SIGSTOP)
    time.sleep(1.5)  # the stall itself
    sm.send(signal.SIGCONT)
    sm.wait_log("the event loop stalled for")
