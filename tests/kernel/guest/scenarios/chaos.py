"""Rounds of random faults among three managers."""

import random
import time
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM, Signals

from .. import fabric
from ..host import Host
from ..lab import Lab
from ..rdma_cm import route
from ..steps import GROUP, MASTER_PRIORITY, STANDBY_PRIORITY, bring_up, have_carrier, ping_all
from ..traffic import deaf
from .links import UPLINKS
from .registry import scenario

PAUSES_S = 0, 0.002, 0.01, 0.05, 0.1, 0.3, 0.4, 1, 4


class Chaos:
    def __init__(self, lab: Lab) -> None:
        self.lab, self.dice = lab, random.Random(lab.job["seed"])
        self.priorities = {lab.h1: MASTER_PRIORITY, lab.h2: STANDBY_PRIORITY, lab.h4: 3}
        self.managers = {lab.h1: bring_up(lab)}
        self.members = {host: host.listen(GROUP) for host in lab.hosts}
        self.cables = [host.name for host in lab.hosts]
        self.cables += [f"{leaf} {port}" for leaf in ("leaf1", "leaf2") for port in UPLINKS]
        self.pulled: set[str] = set()
        self.story: list[str] = lab.figures.setdefault("last round", [])

    def tell(self, text: str) -> None:
        fabric.mark(text)
        self.story.append(text)

    def revive(self, host: Host) -> None:
        if host in self.managers and self.managers[host].alive():
            self.managers[host].signal(SIGCONT)
        else:
            self.managers[host] = self.lab.start(host, self.priorities[host], host != self.lab.h1)

    def manager_fault(self) -> None:
        host = self.dice.choice([self.lab.h1, *self.priorities])
        number: Signals = self.dice.choice([SIGKILL, SIGKILL, SIGTERM, SIGSTOP, SIGCONT])
        self.tell(f"{number.name} {host.name}")
        if number == SIGCONT:
            self.revive(host)
        else:
            self.managers[host].signal(number)

    def cable_fault(self) -> None:
        cable = self.dice.choice(self.cables)
        blink = self.dice.random() < 1 / 3 or cable in self.pulled
        self.tell(f"{'blink' if blink else 'pull'} {cable}")
        fabric.control(f"pull {cable}")
        self.pulled.add(cable)
        if blink:
            fabric.control(f"plug {cable}")
            self.pulled.remove(cable)

    def host_fault(self) -> None:
        host = self.dice.choice(self.lab.hosts)
        kind = self.dice.choice(["ifdown", "rejoin", "reset"])
        self.tell(f"{kind} {host.name}")
        if kind == "ifdown":
            host.restart_interface()
            return
        self.members[host].close()
        time.sleep(0.01)
        if kind == "reset":
            fabric.control(f"remove {host.name}")
            fabric.control(f"add {host.name}")
            host.take_interface()
            if host in self.managers:
                self.managers[host].signal(SIGKILL)
        self.members[host] = host.listen(GROUP)

    def strike(self) -> None:
        self.story.clear()
        if self.dice.random() < 0.3:
            self.tell("20% loss")
            fabric.lose_mads(20)
        faults = [self.manager_fault, self.cable_fault, self.host_fault]
        for fault in self.dice.choices(faults, [5, 3, 3], k=self.dice.randint(1, 5)):
            fault()
            pause_s = self.dice.choice(PAUSES_S)
            self.tell(f"{pause_s} s")
            time.sleep(pause_s)
        fabric.lose_mads(0)
        for cable in sorted(self.pulled):
            fabric.control(f"plug {cable}")
        self.pulled.clear()

    def ruled(self) -> bool:
        for host in self.priorities:
            self.revive(host)
        time.sleep(1)
        return fabric.all_active() and sorted(
            manager.state() for manager in self.managers.values()) == ["master", *["standby"] * 2]

    def prove_recovery(self, name: str) -> None:
        lab = self.lab
        lab.wait(f"{name}: one master", self.ruled, 150)
        lab.wait(f"{name}: carrier", have_carrier(lab.hosts), 60)
        for a, b in zip(lab.hosts, lab.hosts[1:] + lab.hosts):
            lab.wait(f"{name}: {a.name} resolves a route", lambda: route(a, b.ip4), 30)
            missing = deaf(a, GROUP, self.members, 40)
            lab.check(f"{name}: the group delivers from {a.name}", not missing, missing)
        ping_all(lab, f"{name}: pings", lab.hosts, 40)


@scenario(seeded=True)
def chaos(lab: Lab) -> None:
    """After each round all must work again, with no interface restarted to help it."""
    game = Chaos(lab)
    game.prove_recovery("start")
    for number in range(1, lab.job["rounds"] + 1):
        if lab.failed:
            break
        game.strike()
        game.prove_recovery(f"round {number}")
