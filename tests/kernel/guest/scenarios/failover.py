"""The subnet passes from one manager to another while hosts ping."""

import time
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from typing import Callable

from .. import fabric
from ..host import Host
from ..lab import Lab, Skipped
from ..manager import Manager, run
from ..steps import (MASTER_PRIORITY, add_standby, all_name, bring_up, one_master, prove_service,
                     set_partitions)
from ..watch import Watch
from .registry import ALL_PKEY_EVENTS, scenario


def wait_for_takeover(lab: Lab, watch: Watch, successor: Host) -> None:
    watch.figures["told_s"] = lab.wait(f"every port names the master on {successor.name}",
                                       lambda: all_name(successor, watch.hosts), 150)
    watch.expect_sa_answer()


def fail_over(lab: Lab, fault: Callable[[Manager], None], hosts: list[Host]) -> list[Manager]:
    """The fault befalls the master, and the hosts must not notice. Returns both managers."""
    master, standby = bring_up(lab), add_standby(lab)
    watch = Watch(lab, "failover", hosts)
    fault(master)
    wait_for_takeover(lab, watch, lab.h2)
    watch.stop_unnoticed()
    prove_service(lab, "failover", standby, hosts)
    return [master, standby]


def come_back(lab: Lab, cure: Callable[[], None], managers: list[Manager]) -> None:
    watch = Watch(lab, "return", lab.hosts[1:])
    cure()
    master = one_master(lab, "return", managers)
    watch.stop()
    prove_service(lab, "return", master, lab.hosts)


@scenario(ALL_PKEY_EVENTS, quick=ALL_PKEY_EVENTS)
def failover_kill(lab: Lab) -> None:
    """The master is killed."""
    fail_over(lab, lambda master: master.signal(SIGKILL), lab.hosts)


@scenario(ALL_PKEY_EVENTS)
def failover_term(lab: Lab) -> None:
    """The master is stopped in good order."""
    fail_over(lab, lambda master: master.signal(SIGTERM), lab.hosts)


@scenario(ALL_PKEY_EVENTS)
def failover_cable(lab: Lab) -> None:
    """The master's cable is pulled, and later restored."""
    managers = fail_over(lab, lambda _: fabric.control("pull h1"), lab.hosts[1:])
    come_back(lab, lambda: fabric.control("plug h1"), managers)


@scenario(ALL_PKEY_EVENTS)
def failover_freeze(lab: Lab) -> None:
    """The master freezes, and later thaws."""
    managers = fail_over(lab, lambda master: master.signal(SIGSTOP), lab.hosts)
    come_back(lab, lambda: managers[0].signal(SIGCONT), managers)


@scenario(ALL_PKEY_EVENTS)
def failover_reset(lab: Lab) -> None:
    """The master's adapter is unregistered."""
    def fault(master: Manager) -> None:
        fabric.control("remove h1")
        time.sleep(0.2)
        master.signal(SIGKILL)

    fail_over(lab, fault, lab.hosts[1:])


@scenario(ALL_PKEY_EVENTS)
def failover_loss(lab: Lab) -> None:
    """The master is killed, and 10% of MADs are lost for the next 5 s."""
    def fault(master: Manager) -> None:
        fabric.lose_mads(10)
        master.signal(SIGKILL)
        time.sleep(5)
        fabric.lose_mads(0)

    fail_over(lab, fault, lab.hosts)


@scenario(ALL_PKEY_EVENTS)
def failover_tenants(lab: Lab) -> None:
    """The master is killed, where hosts have a partition of their own at index 0."""
    set_partitions(lab, "Default=0x7fff : ALL=limited, SELF=full",
                   "data=0x0001, indx0, ipoib : ALL=full")
    lab.broadcast_mgid, lab.hosts = "ff12:401b:8001::ffff:ffff", lab.hosts[2:]
    fail_over(lab, lambda master: master.signal(SIGKILL), lab.hosts)


@scenario(ALL_PKEY_EVENTS)
def failover_better(lab: Lab) -> None:
    """A manager of higher priority starts."""
    bring_up(lab)
    watch = Watch(lab, "failover", lab.hosts)
    better = lab.start(lab.h2, MASTER_PRIORITY + 4, other=True)
    wait_for_takeover(lab, watch, lab.h2)
    watch.stop_unnoticed()
    prove_service(lab, "failover", better, lab.hosts)


@scenario(ALL_PKEY_EVENTS)
def handover(lab: Lab) -> None:
    """The administrator hands the subnet to the standby."""
    def order(master: Manager) -> None:
        done = run("ibsmctl", "-S", master.folder, "handover")
        lab.check("ibsmctl handover", not done.returncode, done.stdout)

    if not lab.only_ibsmd:
        raise Skipped("OpenSM would hand the subnet back to the higher priority")
    fail_over(lab, order, lab.hosts)
