"""One subnet manager process in the lab: its log, its console, and what it costs."""

import collections
import contextlib
import json
import os
import re
import signal
import struct
import subprocess
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Optional, Sequence

from .waiting import PATIENCE_S, wait_for

if TYPE_CHECKING:
    from .simulator import Lab

Figures = dict[str, Any]

SMP_COUNTERS = ("gets", "sets", "lft_sets", "mft_sets", "reregisters", "link_resets")
COUNTERS = (*SMP_COUNTERS, "last_set_ns", "last_smp_ns", "pause_ns")  # as in tools/madtap.c
FOLDER_VARIABLES = ("OSM_CACHE_DIR", "OSM_TMP_DIR", "RUNTIME_DIRECTORY")
QUIET_S, QUIET_LOOKS = 1, 5
BUSY_SHARE = 0.1  # of a core


class Manager:
    """Each host has one folder, so a manager that starts there again finds its state."""

    def __init__(self, lab: "Lab", host: str, command: Sequence[str], env: dict[str, str],
                 log: bool = True) -> None:
        self.lab, self.host = lab, host
        self.dir = lab.dir / f"sm-{host}"
        self.dir.mkdir(exist_ok=True)
        self.log_path, self._stats = self.dir / "log", self.dir / "stats"
        self._log_start = self.log_path.stat().st_size if self.log_path.exists() else 0
        self._stats.write_bytes(bytes(8 * len(COUNTERS)))
        self.env = dict.fromkeys(FOLDER_VARIABLES, str(self.dir)) | env
        self.process = lab.spawn(*command, *(["-f", str(self.log_path)] if log else []), host=host,
                                 env=self.env | {"MADTAP_STATS": str(self._stats)})
        self.started = lab.spawned_at

    def log(self) -> str:
        """What this process has logged."""
        if not self.log_path.exists():
            return ""
        return self.log_path.read_bytes()[self._log_start:].decode(errors="replace")

    def wait_log(self, pattern: str, count: int = 1, seconds: float = PATIENCE_S) -> str:
        """Waits until `count` lines match the regular expression; returns the last of them.

        It notices within about 3% of the time waited, because benchmarks time this.
        """
        def matches() -> list[str]:
            ended = self.process.poll() is not None
            lines = [line for line in self.log().splitlines() if re.search(pattern, line)]
            if len(lines) < count and ended:
                raise ChildProcessError(f"the manager ended with {self.process.returncode}")
            return lines[count - 1:]
        return wait_for(matches, f"{pattern!r} in the log", seconds, slowdown=1.03)[0]

    def wait_up(self) -> "Manager":
        self.wait_log("SUBNET UP")
        return self

    def ctl(self, *words: str, stdin: str = "") -> "subprocess.CompletedProcess[str]":
        """Runs ibsmctl against this manager."""
        return subprocess.run([self.lab.build.ibsmctl, *words], input=stdin, text=True,
                              capture_output=True, timeout=self.lab.patience_s, cwd=self.lab.dir,
                              env=self.lab.plain_env | self.env)

    def ask(self, *words: str) -> Any:
        """The parsed output of `ibsmctl --json`."""
        done = self.ctl("--json", *words)
        if done.returncode not in (0, 1):  # 1 is an answer that is bad news
            raise ChildProcessError(f"ibsmctl {' '.join(words)}: {done.stdout}{done.stderr}")
        return json.loads(done.stdout)

    def send(self, number: int) -> None:
        self.process.send_signal(number)

    def stop(self, how: int = signal.SIGTERM) -> int:
        """Returns the exit status."""
        self.send(how)
        return self.process.wait(self.lab.patience_s)

    def counters(self) -> dict[str, int]:
        """The SMPs that it has sent so far."""
        return dict(zip(COUNTERS, struct.unpack(f"{len(COUNTERS)}Q", self._stats.read_bytes())))

    def cpu_s(self) -> float:
        process = Path(f"/proc/{self.process.pid}")
        ticks = (process / "stat").read_text().rsplit(")", 1)[1].split()[11:13]
        living_ns = 0
        for task in process.glob("task/*/schedstat"):
            with contextlib.suppress(OSError):  # the thread has ended; the ticks include it
                living_ns += int(task.read_text().split()[0])
        return max(living_ns / 1e9, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"))

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024

    def mark(self) -> Figures:
        """The present, for since() and settle()."""
        return {**self.counters(), "cpu_s": self.cpu_s(), "at": time.monotonic()}

    def since(self, mark: Figures) -> Figures:
        """What it has sent and used since a mark; the seconds count up to its last Set."""
        now = self.mark()
        return {"seconds": max(0, now["last_set_ns"] / 1e9 - mark["at"]), "peak_mb": self.peak_mb(),
                **{name: now[name] - mark[name] for name in (*SMP_COUNTERS, "cpu_s")}}

    def settle(self, mark: Optional[Figures] = None, first_set_s: float = 120) -> Figures:
        """For benchmarks of any manager: waits for a Set, then for a quiet second."""
        start = mark or {**dict.fromkeys(COUNTERS, 0), "at": self.started, "cpu_s": 0}
        marks: collections.deque[Figures] = collections.deque(maxlen=QUIET_LOOKS + 1)

        def quiet() -> bool:
            time.sleep(QUIET_S / QUIET_LOOKS if marks else 0)
            self._require_running()
            marks.append(self.mark())
            first, last = marks[0], marks[-1]
            return (len(marks) > QUIET_LOOKS and last["sets"] == first["sets"]
                    and last["cpu_s"] - first["cpu_s"] < BUSY_SHARE * QUIET_S)

        def has_written() -> bool:
            self._require_running()
            return bool(self.counters()["sets"] > start["sets"])

        with contextlib.suppress(TimeoutError):  # there may be nothing to write
            wait_for(has_written, seconds=first_set_s)
        wait_for(quiet, "the manager to go quiet", self.lab.patience_s, slowdown=1)
        return self.since(start)

    def _require_running(self) -> None:
        if self.process.poll() is not None:
            raise ChildProcessError(f"the manager ended with {self.process.returncode}")
