"""What a scenario works with: the hosts, the managers, and a record of checks and figures."""

import time
from typing import Callable, Optional

from . import fabric
from .files import LOGS
from .host import Host
from .job import Figures, Job
from .manager import Manager, is_ibsmd, run


class Failed(Exception):
    """A check failed without which the scenario cannot go on."""


class Skipped(Exception):
    """The scenario does not apply to these managers."""


class Lab:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.managers: list[Manager] = []
        self.failed: list[str] = []
        self.figures: Figures = {}
        self.arguments: list[str] = []  # for every manager
        self.broadcast_mgid = "ff12:401b:ffff::ffff:ffff"
        self.only_ibsmd = is_ibsmd(job["other"])
        self.hosts = [Host(name, node["guid"]) for name, node in fabric.state().items()
                      if name.startswith("h")]
        self.h1, self.h2, self.h3, self.h4, self.h5, self.h6 = self.hosts[:6]
        for command in job["ours"], job["other"]:  # so that the first real start is no slower
            run(command[0], "--version")

    def check(self, name: str, passed: object, detail: object = None) -> bool:
        """The scenario goes on after a failed check, and fails at its end."""
        fabric.mark(f"{'passed' if passed else 'FAILED'}: {name}")
        if not passed:
            self.failed.append(f"{name}: {detail}" if detail else name)
        return bool(passed)

    def expect(self, name: str, condition: Callable[[], object], limit_s: int) -> Optional[float]:
        """Checks that the condition comes to hold, and returns how many seconds that took."""
        began = time.monotonic()
        while not (passed := condition()) and time.monotonic() - began < limit_s:
            time.sleep(0.05)
        self.check(name, passed, f"not within {limit_s} s")
        return round(time.monotonic() - began, 2) if passed else None

    def wait(self, name: str, condition: Callable[[], object], limit_s: int) -> float:
        """The same, but the scenario ends if the condition never holds."""
        took_s = self.expect(name, condition, limit_s)
        if took_s is None:
            raise Failed()
        return took_s

    def start(self, host: Host, priority: int, other: bool = False, folder: str = "") -> Manager:
        """A manager finds the state that the last one on its host left, unless given a folder."""
        fabric.mark(f"start a manager on {host.name}")
        command = self.job["other"] if other else self.job["ours"]
        self.managers.append(Manager(host, [*command, "-p", str(priority), *self.arguments],
                                     f"/run/sm/{folder or host.name}",
                                     f"{LOGS}/sm{len(self.managers) + 1}-{host.name}.log"))
        return self.managers[-1]

    def tool(self, host: Host, name: str, *arguments: str) -> str:
        """Runs one of infiniband-diags on a host, and checks that it succeeds."""
        done = run(name, "-C", host.device, *arguments)
        self.check(" ".join([name, *arguments]), not done.returncode, done.stdout[-200:])
        return done.stdout
