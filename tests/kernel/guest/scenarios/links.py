"""Cables are pulled and adapters are reset."""

import time
from typing import Callable

from .. import fabric
from ..lab import Lab
from ..manager import Manager
from ..steps import (GROUP, MASTER_PRIORITY, add_standby, bring_up, group_answers, new_group,
                     one_master, ping_all, prove_service, wait_for_links)
from ..watch import Watch
from .registry import scenario

UPLINKS = 33, 34


@scenario()
def spine_cable(lab: Lab) -> None:
    """Each of leaf1's uplinks in turn is pulled and restored."""
    manager = bring_up(lab)
    for port in UPLINKS:
        watch = Watch(lab, f"pull {port}", lab.hosts)
        fabric.control(f"pull leaf1 {port}")
        ping_all(lab, f"pings without port {port}", lab.hosts, 40)
        watch.stop()
        watch = Watch(lab, f"plug {port}", lab.hosts)
        fabric.control(f"plug leaf1 {port}")
        lab.wait("the cable is Active again", fabric.all_active, 60)
        watch.stop()
    prove_service(lab, "after", manager, lab.hosts)


@scenario()
def host_cable(lab: Lab) -> None:
    """A host's cable is out for 3 s, and then for an instant; then the only manager's."""
    manager = bring_up(lab)
    for host, away_s in (lab.h6, 3), (lab.h4, 0), (lab.h1, 3), (lab.h1, 0):
        name = f"{host.name} out for {away_s} s"
        fabric.control(f"pull {host.name}")
        time.sleep(away_s)
        fabric.control(f"plug {host.name}")
        wait_for_links(lab, name)
        ping_all(lab, f"{name}: pings", lab.hosts)
        time.sleep(2)
        prove_service(lab, name, manager, lab.hosts)


def cut_leaf(lab: Lab, managers: list[Manager], meanwhile: Callable[[], None]) -> None:
    with lab.h6.listen(GROUP):
        lab.check("the group delivers", group_answers(lab))
        for port in UPLINKS:
            fabric.control(f"pull leaf2 {port}")
        meanwhile()
        for port in UPLINKS:
            fabric.control(f"plug leaf2 {port}")
        lab.wait("the uplinks are Active", fabric.all_active, 120)
        master = one_master(lab, "healed", managers) if managers[1:] else managers[0]
        lab.check("the running group delivers again", group_answers(lab))
        ping_all(lab, "healed: pings", lab.hosts)
    prove_service(lab, "healed", master, lab.hosts)


@scenario()
def leaf_cut(lab: Lab) -> None:
    """leaf2 loses both uplinks for 5 s, which its hosts cannot notice."""
    cut_leaf(lab, [bring_up(lab)], lambda: time.sleep(5))


@scenario()
def split(lab: Lab) -> None:
    """The same with a standby behind the cut, so that two masters meet."""
    def meanwhile() -> None:
        lab.wait("the standby takes its half", lambda: standby.state() == "master", 150)
        time.sleep(3)
        new_group(lab, "a new group delivers in the half that is cut off", lab.h4, [lab.h6])

    master, standby = bring_up(lab), add_standby(lab)
    cut_leaf(lab, [master, standby], meanwhile)


@scenario()
def adapter_reset(lab: Lab) -> None:
    """A host's adapter is unregistered and returns blank; then the manager's own."""
    manager = bring_up(lab)
    for host in lab.h6, lab.h1:
        name = f"reset of {host.name}"
        lid, cpu_s = fabric.state()[host.name]["lid"], manager.cpu_s()
        fabric.control(f"remove {host.name}")
        time.sleep(2)
        lab.check(f"{name}: the manager does not spin",
                  not manager.alive() or manager.cpu_s() - cpu_s < 1)
        fabric.control(f"add {host.name}")
        host.take_interface()
        lab.wait(f"{name}: the manager recovers or ends",
                 lambda: fabric.all_active() or not manager.alive(), 30)
        if not manager.alive():  # after an error, systemd starts it again
            lab.check(f"{name}: only the loss of its own adapter ends it, and with an error",
                      host == lab.h1 and manager.process.returncode, manager.last_words())
            manager = lab.start(lab.h1, MASTER_PRIORITY)
        wait_for_links(lab, name)
        lab.check(f"{name}: the LID is the same", fabric.state()[host.name]["lid"] == lid)
        time.sleep(3)
        prove_service(lab, name, manager, lab.hosts)
