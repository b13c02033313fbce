"""What is done to a fabric, and to whom. Each scenario yields its steps with their figures."""

import contextlib
import json
import re
import signal
import subprocess
import time
from typing import Callable, Iterator, Optional, Union

from lab import BROADCAST_MLID, Cable, Lab, Manager
from lab.manager import Figures

from .limit import simulator_rates

Steps = Iterator[tuple[str, Figures]]

OPENSM_OPTIONS: dict[str, list[str]] = {
    "opensm": [],
    "opensm-tuned": ["-R", "ftree", "--maxsmps", "16"],
    "opensm-ftree": ["-R", "ftree"],
}
CONTENDERS = ["ibsmd", *OPENSM_OPTIONS]
PATH_QUERIES, PATH_TABLES = 100_000, 50
FLAPS, FLAP_PERIOD_S = 50, 0.2
LOSS_PERCENT, LOSS_PATIENCE_S = 5, 30
REACTION_S = 15  # longer than the periodic sweep, which finds a change whose trap was lost
MASTER_PRIORITY, STANDBY_PRIORITY = 10, 5
DEFAULT_PARTITION = "Default=0x7fff,ipoib: ALL=full;\n"


class Trial:
    """One contender on one simulator. Only the lab's seed decides which parts will fail."""

    def __init__(self, lab: Lab, contender: str) -> None:
        self.lab, self.contender = lab, contender
        self.partitions = lab.dir / "partitions.conf"
        self.partitions.write_text(DEFAULT_PARTITION)
        self.cable = self._any_trunk()
        self.spine = lab.rng.choice(lab.spines) if lab.spines else None
        self.other_cable = self._any_trunk(self.cable)  # a third drop of one cable is a flap
        self._master: Optional[Manager] = None

    def _any_trunk(self, but: Optional[Cable] = None) -> Optional[Cable]:
        trunks = [trunk for trunk in self.lab.trunks if not but or (but.node, but.port) not in
                  ((trunk.node, trunk.port), (trunk.peer, trunk.peer_port))]
        return self.lab.rng.choice(trunks) if trunks else None

    def start(self, priority: int, host: int) -> Manager:
        options = ["-P", str(self.partitions), "-p", str(priority)]
        if self.contender == "ibsmd":
            return self.lab.ibsmd(*options, host=host)
        return self.lab.opensm(*OPENSM_OPTIONS[self.contender], *options, host=host)

    def start_master(self) -> Manager:
        self._master = self.start(MASTER_PRIORITY, host=0)
        return self._master

    def master(self) -> Manager:
        """Brings the fabric up, unless an earlier scenario has."""
        sm = self._master
        if not sm:
            sm = self.start_master()
            sm.settle(first_set_s=self.lab.patience_s)
            self.lab.check()
        return sm

    def join_all(self) -> None:
        if self.lab.load("join")["failed"]:
            raise ChildProcessError("joins were refused or went unanswered")
        self.master().settle(first_set_s=0)

    def checked(self, sm: Manager, spent: Figures, traffic: bool = False, mlid: int = 0) -> Figures:
        """Adds the read-back to a step's figures. A step that was still writing is not `ok`."""
        mark = sm.mark()
        figures = spent | self.lab.check(traffic, mlid)
        figures["late_sets"] = sm.since(mark)["sets"]
        if figures["late_sets"]:
            sm.settle(first_set_s=0)
        return provided(figures, not figures["late_sets"])


def provided(figures: Figures, condition: bool) -> Figures:
    return figures | {"ok": figures["ok"] and condition}


def routing_s(trial: Trial, sm: Manager) -> float:
    """The longest silence before the first table write. Were ibsmd to send SMPs while it routes,
    that would flatter it, so it never gets less than the same work takes `ibsmctl plan`."""
    silence_s = sm.counters()["pause_ns"] / 1e9
    if trial.contender != "ibsmd":
        return silence_s
    plan = subprocess.run([trial.lab.build.ibsmctl, "--json", "plan", trial.lab.topology],
                          stdout=subprocess.PIPE, check=True).stdout
    return max(silence_s, float(json.loads(plan)["routing"]["milliseconds"]) / 1000)


def bringup(trial: Trial) -> Steps:
    rates = simulator_rates(trial.lab)
    sm = trial.start_master()
    spent = sm.settle(first_set_s=trial.lab.patience_s)
    figures = trial.checked(sm, spent, traffic=True)
    routing = {"routing_s": routing_s(trial, sm)} if spent["lft_sets"] else {}
    yield "bringup", figures | rates | routing


def faults(trial: Trial) -> Steps:
    lab, sm = trial.lab, trial.master()
    victims: dict[str, Union[str, Cable, None]] = {
        "cable": trial.cable,
        "host": lab.hosts[-1] if len(lab.hosts) > 2 else None,
        "spine": trial.spine,
    }
    for name, victim in victims.items():
        if not victim:
            continue
        for change, act in (("down", lab.unlink), ("up", lab.relink)):
            mark = sm.mark()
            act(victim)
            yield f"{name}_{change}", trial.checked(sm, sm.settle(mark, REACTION_S))
    yield "after_faults", {"peak_mb": sm.peak_mb(), "ok": True}


def reload(trial: Trial) -> Steps:
    """One host enters a new partition."""
    lab, sm = trial.lab, trial.master()
    guid = "0x" + (lab.dir / "guids").read_text().split()[-1]
    trial.partitions.write_text(f"{DEFAULT_PARTITION}tenant=0x10: {guid}=full;\n")
    mark = sm.mark()
    sm.send(signal.SIGHUP)
    figures = trial.checked(sm, sm.settle(mark, REACTION_S))
    pkeys = lab.attempt("smpquery", "--Guid", "pkeys", guid).stdout
    yield "reload", provided(figures, bool(re.search(r"\b0x8010\b", pkeys)))


def queries(trial: Trial) -> Steps:
    lab, sm = trial.lab, trial.master()
    for mode, count in (("paths", PATH_QUERIES), ("tables", PATH_TABLES)):
        cpu_s = sm.cpu_s()
        figures = lab.load(mode, count)
        yield mode, figures | {"ok": not figures["failed"], "cpu_s": sm.cpu_s() - cpu_s}

    mark = sm.mark()
    joined = lab.load("join")
    figures = trial.checked(sm, sm.settle(mark, REACTION_S), mlid=BROADCAST_MLID)
    figures["seconds"] = max(joined["seconds"], figures["seconds"])
    yield "joins", provided(figures, not joined["failed"] and reaches_all(figures))

    if trial.other_cable:
        watcher, mark = lab.watch(), sm.mark()
        lab.unlink(trial.other_cable)
        sm.settle(mark, REACTION_S)
        silence = {"sa_silent_s": watcher.longest_silence_s()}
        figures = trial.checked(sm, silence, mlid=BROADCAST_MLID)
        yield "silence", provided(figures, reaches_all(figures))
        mark = sm.mark()
        lab.relink(trial.other_cable)
        sm.settle(mark, REACTION_S)


def reaches_all(figures: Figures) -> bool:
    """Whether the broadcast tree joins all hosts, once. Without a switch there is no tree."""
    return not figures.get("switches") or (figures["multicast_reached"] == figures["hosts"]
                                           and not figures["multicast_loops"])


def aftermath(trial: Trial, sm: Manager, spent: Figures) -> Figures:
    figures = trial.checked(sm, spent, mlid=BROADCAST_MLID)
    lost = figures.get("hosts", 0) - trial.lab.broadcast_members()
    return provided(figures | {"members_lost": lost}, lost > 0 or reaches_all(figures))


def restart(trial: Trial) -> Steps:
    sm = trial.master()
    trial.join_all()
    sm.stop(signal.SIGKILL)
    sm = trial.start_master()
    sm.wait_log("SUBNET UP", seconds=trial.lab.patience_s)
    up_s = time.monotonic() - sm.started
    spent = sm.settle(first_set_s=0)
    yield "restart", aftermath(trial, sm, spent | {"seconds": max(up_s, spent["seconds"])})


def failover(trial: Trial) -> Steps:
    lab, master = trial.lab, trial.master()
    standby = trial.start(STANDBY_PRIORITY, host=-1)
    standby.wait_log("Entering STANDBY|standing by", seconds=lab.patience_s)
    standby.settle(first_set_s=0)
    trial.join_all()
    watcher, mark = lab.watch(), standby.mark()
    master.stop(signal.SIGKILL)
    spent = standby.settle(mark, lab.patience_s)
    spent["sa_silent_s"] = watcher.longest_silence_s()
    yield "failover", aftermath(trial, standby, spent)


def flap(trial: Trial) -> Steps:
    if not trial.cable:
        return
    lab, sm = trial.lab, trial.master()
    mark = sm.mark()
    for act in [lab.unlink, lab.relink] * FLAPS + [lab.unlink]:
        act(trial.cable)
        time.sleep(FLAP_PERIOD_S / 2)
    yield "flap", trial.checked(sm, sm.settle(mark, REACTION_S))


def loss(trial: Trial) -> Steps:
    lab = trial.lab
    for switch in lab.switches:
        lab.console(f'Error "{switch}" {LOSS_PERCENT}')
    sm, figures = trial.start_master(), {}
    with contextlib.suppress(TimeoutError):
        sm.wait_log("SUBNET UP", seconds=LOSS_PATIENCE_S)
        figures["seconds"] = time.monotonic() - sm.started
    sm.stop(signal.SIGKILL)  # what counts is what it achieved while packets were lost
    for switch in lab.switches:
        lab.console(f'Error "{switch}" 0')
    yield "loss", figures | lab.check()


# Those of one line share a simulator, in this order: all but the last leave every cable in place
# and the master running.
SEQUENCES = [[bringup, faults, reload, queries, restart, failover], [flap], [loss]]
SCENARIOS: dict[str, Callable[[Trial], Steps]] = {
    scenario.__name__: scenario for sequence in SEQUENCES for scenario in sequence
}
