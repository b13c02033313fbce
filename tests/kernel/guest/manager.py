"""A subnet manager's process, and the other programs that scenarios run."""

import os
import re
import resource
import subprocess
import time
from signal import SIGTERM

from .files import LOGS, read
from .host import Host

LOG_BYTES = 32 << 20


def run(*command: str) -> "subprocess.CompletedProcess[str]":
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace", timeout=120)
    with open(f"{LOGS}/tools.log", "a") as log:
        log.write(f"$ {' '.join(command)}  # {time.monotonic():.3f}, exit {done.returncode}\n")
        log.write(done.stdout)
    return done


def is_ibsmd(command: list[str]) -> bool:
    return os.path.basename(command[0]) == "ibsmd"


class Manager:
    def __init__(self, host: Host, command: list[str], folder: str, log: str) -> None:
        """The folder takes its state and its console socket."""
        self.host, self.folder, self.log, self.is_ibsmd = host, folder, log, is_ibsmd(command)
        os.makedirs(folder, exist_ok=True)
        folders = dict.fromkeys(["OSM_CACHE_DIR", "OSM_TMP_DIR", "RUNTIME_DIRECTORY"], folder)
        with open(f"{log}.out", "w") as output:
            self.process = subprocess.Popen(
                [*command, "-g", host.guid, "-f", log], cwd=folder, env={**os.environ, **folders},
                stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                restore_signals=False)  # so that a log at its limit fails, with no SIGXFSZ
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (LOG_BYTES, LOG_BYTES))

    def alive(self) -> bool:
        return self.process.poll() is None

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def stop(self, number: int = SIGTERM) -> None:
        self.signal(number)
        self.process.wait(30)

    def state(self) -> str:
        """What its SMInfo says, such as "master" or "standby"."""
        found = re.search(r"SMINFO_(\w+)", run("sminfo", "-C", self.host.device, "-D", "0").stdout)
        return found[1].lower() if found else "silent"

    def cpu_s(self) -> float:
        user_and_system = read(f"/proc/{self.process.pid}/stat").split()[13:15]
        return sum(map(int, user_and_system)) / os.sysconf("SC_CLK_TCK")

    def last_words(self) -> list[str]:
        logs = [path for path in (self.log, f"{self.log}.out") if os.path.exists(path)]
        return "".join(map(read, logs)).strip().splitlines()[-1:]
