"""Adaptive routing, in each reading that vib/adaptive.c has of the switches' tables."""

import time

from .. import fabric
from ..lab import Lab
from ..steps import MASTER_PRIORITY, bring_up, ping_all, prove_service
from .registry import scenario

OFFERED, SUBGROUPS_COUNTED, GROUP_PER_BLOCK, STATIC_BY_LFT, FIXED_WHILE_ON = 1, 2, 4, 8, 16
# All traffic here is UD, which the default mask leaves out.
ON = ["--adaptive-routing", "--adaptive-transport-mask", "15"]


def check_pings(lab: Lab, name: str, strays: bool) -> None:
    time.sleep(2)
    before = fabric.state()
    ping_all(lab, f"{name}: pings", lab.hosts)
    counts = fabric.tallies(before)
    lab.check(f"{name}: packets {'follow' if strays else 'avoid'} the groups",
              ("adaptive_hops" in counts) == strays, counts)
    lab.check(f"{name}: no packet meets a dead end",
              not {"drop_link", "drop_route", "drop_loop", "recoveries"} & set(counts), counts)


def run(lab: Lab, reading: int) -> None:
    understood = not reading & GROUP_PER_BLOCK
    fabric.offer_adaptive(OFFERED | reading)
    lab.arguments = ON
    manager = bring_up(lab)
    check_pings(lab, "on", understood)
    fabric.control("pull leaf1 33")
    # With one spine left there is no choice, so a switch that had to go off stays off.
    check_pings(lab, "pulled", understood and not reading & FIXED_WHILE_ON)
    fabric.control("plug leaf1 33")
    lab.wait("the cable is Active again", fabric.all_active, 60)
    check_pings(lab, "plugged", understood)
    manager.stop()
    lab.arguments = []
    manager = lab.start(lab.h1, MASTER_PRIORITY)
    lab.wait("the successor is master", lambda: manager.state() == "master", 60)
    check_pings(lab, "off", False)
    prove_service(lab, "off", manager, lab.hosts)


@scenario()
def adaptive_routing(lab: Lab) -> None:
    run(lab, 0)


@scenario()
def adaptive_routing_otherwise(lab: Lab) -> None:
    run(lab, SUBGROUPS_COUNTED | STATIC_BY_LFT | FIXED_WHILE_ON)


@scenario()
def adaptive_routing_declined(lab: Lab) -> None:
    run(lab, GROUP_PER_BLOCK)
