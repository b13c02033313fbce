"""A private ibsim with a fabric in it, and the programs that run on its hosts."""

import ctypes
import json
import os
import random
import re
import select
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Sequence, Union

from . import shapes
from .build import Build, sanitizer_options, sanitizer_runtime, simulator_shim
from .manager import Figures, Manager
from .waiting import PATIENCE_S, wait_for

FAULTS = ("inactive_ports", "bad_lids", "other_sm_lid", "lost_host_routes",
          "lost_management_routes", "credit_loop")
BROADCAST_MGID = "ff12:401b:ffff::ffff:ffff"
BROADCAST_MLID = 0xC000
SHARP_NAME = "Aggregation Node"  # an adapter inside a switch, on which no program runs
PROMPT = b"sim> "
LIBC, PR_SET_PDEATHSIG = ctypes.CDLL(None), 1

FabricSource = Union[str, Path, shapes.Fabric]


@dataclass(frozen=True)
class Cable:
    """Nodes go by ibsim's IDs, such as S-0002c90300001230."""
    node: str
    port: int
    peer: str
    peer_port: int


def die_with_parent() -> None:
    """So that not even a test run that is killed leaves a simulator or a manager behind."""
    LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def fabric_text(fabric: FabricSource, cut: float = 0, seed: int = 1) -> str:
    if isinstance(fabric, shapes.Fabric):
        return fabric.text()
    if os.path.exists(fabric):
        return Path(fabric).read_text(errors="replace")
    return shapes.build(str(fabric), cut, seed).text()


class Lab:
    """Takes a shape, a file or a shapes.Fabric. Use it as a context manager.

    Wherever a method takes a host, that is an ID or an index into `hosts`.
    """

    def __init__(self, fabric: FabricSource, cut: float = 0, seed: int = 1,
                 build: Optional[Build] = None, patience_s: float = PATIENCE_S) -> None:
        self.build, self.patience_s, self.rng = build or Build(), patience_s, random.Random(seed)
        self.hosts: list[str] = []  # those cabled on port 1, the only port that ibsim lends out
        self.switches: list[str] = []
        self.names: dict[str, str] = {}
        self.cables: list[Cable] = []  # each from both ends
        self.managers: list[Manager] = []
        self.spawned_at = 0.0  # when the latest program was started
        self._children: list["subprocess.Popen[str]"] = []
        text = fabric_text(fabric, cut, seed)
        ports = self._read_nodes(text)
        switches = set(self.switches)
        self.trunks = [cable for cable in self.cables if {cable.node, cable.peer} <= switches]
        leaves = {cable.peer for cable in self.cables
                  if cable.node not in switches and SHARP_NAME not in self.names[cable.node]}
        self.spines = [switch for switch in self.switches if switch not in leaves]

        self.dir = Path(tempfile.mkdtemp(prefix="ibsmd-lab-"))
        self.topology = self.dir / "fabric.topo"
        self.topology.write_text(text)
        self.plain_env = {**os.environ, **sanitizer_options(self.dir / "sanitizer"),
                          "IBSIM_SOCKNAME": self.dir.name, "MADTAP_DIR": str(self.dir)}
        self.plain_env.pop("NOTIFY_SOCKET", None)
        try:
            self._start_simulator(ports)
        except BaseException:
            self.close()
            raise

    def _read_nodes(self, text: str) -> int:
        """Returns the number of ports."""
        ports, node, kind = 0, "", ""
        for line in text.splitlines():
            if head := re.match(r'(Switch|Ca|Hca|Rt)\s*(\d+)\s*"([^"]+)"(?:[^"]*"(.*)")?', line):
                kind, node = head[1], head[3]
                ports += int(head[2]) + 1
                self.names[node] = head[4] or node
                self.switches += [node] if kind == "Switch" else []
            elif end := re.match(r'\[(\d+)\][^"]*"([^"]+)"\[(\d+)\]', line):
                self.cables.append(Cable(node, int(end[1]), end[2], int(end[3])))
                if kind in ("Ca", "Hca") and end[1] == "1" and SHARP_NAME not in self.names[node]:
                    self.hosts.append(node)
        return ports

    def _start_simulator(self, ports: int) -> None:
        limits = f"-N {ports} -S {len(self.switches) + 1} -P {ports + 1} -L 49152"
        self._transcript = self.dir / "ibsim.log"
        with open(self._transcript, "w") as out, open(self.dir / "ibsim.errors", "w") as errors:
            self.simulator = subprocess.Popen(
                ["ibsim", "-s", *limits.split(), self.topology.name], cwd=self.dir, text=True,
                stdin=subprocess.PIPE, stdout=out, stderr=errors, env=self.plain_env,
                preexec_fn=die_with_parent)
        self._children.append(self.simulator)
        self._await_prompt(0)

    def _await_prompt(self, offset: int) -> str:
        def answer() -> Optional[bytes]:
            if self.simulator.poll() is not None:
                raise ChildProcessError(f"ibsim ended: {tail(self.dir / 'ibsim.errors')}")
            with open(self._transcript, "rb") as transcript:
                transcript.seek(offset)
                said = transcript.read()
            return said if PROMPT in said else None
        said = wait_for(answer, "ibsim's prompt", self.patience_s)
        return said.replace(PROMPT, b"").decode(errors="replace")

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends all processes, and removes the folder unless LAB_KEEP is set."""
        for child in reversed(self._children):
            with child:
                child.kill()
        if os.environ.get("LAB_KEEP"):
            print(f"kept {self.dir}")
        else:
            shutil.rmtree(self.dir)

    def console(self, line: str) -> str:
        """Has ibsim carry out a command, and returns what it says."""
        offset = self._transcript.stat().st_size
        print(line, file=self.simulator.stdin, flush=True)
        return self._await_prompt(offset)

    def unlink(self, what: Union[str, Cable]) -> None:
        """Pulls a cable, or all cables of a node."""
        self.console(f"Unlink {console_name(what)}")

    def relink(self, what: Union[str, Cable]) -> None:
        self.console(f"ReLink {console_name(what)}")

    def host_id(self, host: Union[int, str]) -> str:
        return self.hosts[host] if isinstance(host, int) else host

    def spawn(self, *command: str, host: Union[int, str] = 1, pipes: bool = False,
              env: Optional[dict[str, str]] = None) -> "subprocess.Popen[str]":
        """Starts a program on a host. Without pipes, what it prints goes to output()."""
        program = os.path.abspath(shutil.which(command[0]) or command[0])
        preload = f"{sanitizer_runtime(program)} {self.build.madtap} {simulator_shim()}"
        on_host = {"SIM_HOST": self.host_id(host), **(env or {})}
        on_host["LD_PRELOAD"] = f"{preload} {on_host.get('LD_PRELOAD', '')}"
        with open(self.dir / "output", "a") as output:
            sink = subprocess.PIPE if pipes else output.fileno()
            self.spawned_at = time.monotonic()
            self._children.append(subprocess.Popen(
                [program, *command[1:]], cwd=self.dir, env=self.plain_env | on_host, text=True,
                errors="replace", stdin=subprocess.PIPE, stdout=sink, stderr=sink,
                preexec_fn=die_with_parent))
        return self._children[-1]

    def output(self) -> str:
        path = self.dir / "output"
        return path.read_text(errors="replace") if path.exists() else ""

    def attempt(self, *command: str, host: Union[int, str] = 1,
                env: Optional[dict[str, str]] = None) -> "subprocess.CompletedProcess[str]":
        """Runs a client to its end."""
        child = self.spawn(*command, host=host, pipes=True, env=env)
        out, errors = child.communicate(timeout=self.patience_s)
        self._children.remove(child)
        return subprocess.CompletedProcess(command, child.returncode, out, errors)

    def run(self, *command: str, host: Union[int, str] = 1) -> str:
        """The output of a client that must succeed."""
        done = self.attempt(*command, host=host)
        if done.returncode:
            raise ChildProcessError(f"{' '.join(command)}: status {done.returncode}: "
                                    f"{done.stdout}{done.stderr}")
        return done.stdout

    def start(self, command: Sequence[str], host: Union[int, str] = 0,
              env: Optional[dict[str, str]] = None, log: bool = True) -> Manager:
        """Starts any manager that takes OpenSM's -f."""
        self._detach_dead_managers(self.host_id(host))
        self.managers.append(Manager(self, self.host_id(host), command, env or {}, log))
        return self.managers[-1]

    def _detach_dead_managers(self, host: str) -> None:
        """ibsim notices a killed client only later, and would then take IsSM from its successor."""
        for sm in self.managers:
            if sm.host == host and sm.process.poll() is not None:
                listing = self.console("Attached")
                for client in re.findall(rf"Client (\d+): pid {sm.process.pid} ", listing):
                    self.console(f"X {client}")

    def ibsmd(self, *options: str, host: Union[int, str] = 0,
              env: Optional[dict[str, str]] = None, log: bool = True) -> Manager:
        """Starts the daemon, without this machine's opensm.conf or ibsmd.yaml."""
        own_files = [] if {"-F", "--config"} & set(options) else ["-F", os.devnull]
        return self.start([self.build.ibsmd, *own_files, *options], host, env, log)

    def opensm(self, *options: str, host: Union[int, str] = 0) -> Manager:
        return self.start(["opensm", "-F", os.devnull, "-d", "2", *options], host)  # -d 2: flush

    def check(self, traffic: bool = False, mlid: int = 0, compare: bool = True,
              host: Union[int, str] = 1) -> Figures:
        """Reads the fabric back and judges it. What moved is counted from the check before."""
        flags = [*(["--traffic"] if traffic else []), *(["--snapshot=tables"] if compare else [])]
        done = self.attempt(self.build.fabcheck, "--guids=guids", f"--mlid={mlid}", *flags,
                            host=host)
        if done.returncode:
            return {"ok": False, "unreadable": done.stderr}
        figures = json.loads(done.stdout)
        return {"ok": not any(figures[name] for name in FAULTS), **figures}

    def wait_ok(self, mlid: int = 0, host: Union[int, str] = 1, **expected: object) -> Figures:
        """Waits until the fabric is whole and has the expected figures, and then checks it."""
        seen: Figures = {}

        def whole() -> bool:
            seen.clear()
            seen.update(self.check(mlid=mlid, compare=False, host=host))
            return seen["ok"] and all(seen[name] == value for name, value in expected.items())

        try:
            wait_for(whole, f"a whole fabric with {expected}", self.patience_s)
        except TimeoutError as error:
            raise TimeoutError(f"{error}; last seen: {seen}") from None
        return self.check(mlid=mlid, host=host)

    def load(self, mode: str, count: int = 0) -> Figures:
        """After a check: runs tools/saload.c with `paths`, `tables`, `join` or `service`."""
        return dict(json.loads(self.run(self.build.saload, mode, "guids", str(count))))

    def watch(self) -> "Watcher":
        """After a check: starts a client that keeps asking the SA."""
        return Watcher(self.spawn(self.build.saload, "watch", "guids", pipes=True))

    def broadcast_members(self) -> int:
        """As the SA lists them."""
        listing = self.attempt("saquery", "--smkey", "1", "--mgid", BROADCAST_MGID, "MCMR").stdout
        return len(re.findall(r"PortGid\.+fe80:", listing))

    def sanitizer_reports(self) -> str:
        return "".join(path.read_text(errors="replace") for path in self.dir.glob("sanitizer.*"))


class Watcher:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process
        assert process.stdout
        if not select.select([process.stdout], [], [], PATIENCE_S)[0]:
            raise TimeoutError("the SA never answered")
        process.stdout.readline()

    def longest_silence_s(self) -> float:
        """Ends the client."""
        return float(json.loads(self._process.communicate()[0])["sa_silent_s"])


def console_name(what: Union[str, Cable]) -> str:
    return f'"{what.node}"[{what.port}]' if isinstance(what, Cable) else f'"{what}"'


def tail(path: Path) -> str:
    return "\n".join(path.read_text(errors="replace").splitlines()[-5:])
