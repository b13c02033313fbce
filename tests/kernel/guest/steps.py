"""The steps that scenarios share.

Odd hosts are on leaf1 and even ones on leaf2. The master runs on h1 and the standby on h2.
"""

import contextlib
import itertools
import time
from typing import Callable

from . import fabric
from .files import write
from .host import Host
from .lab import Lab
from .manager import Manager
from .rdma_cm import route
from .traffic import deaf, unreachable

MASTER_PRIORITY, STANDBY_PRIORITY = 10, 5
GROUP, GROUP_MGID = "239.1.1.1", "ff12:401b:ffff::f01:101"
PARTITIONS = "/run/partitions.conf"
IPV6_AND_ICMP_HEADER_BYTES = 48
unused_groups = (f"239.2.0.{number}" for number in itertools.count(1))


def set_partitions(lab: Lab, *lines: str) -> None:
    """Writes the partition file, which each manager started from here on is given."""
    write(PARTITIONS, "".join(f"{line} ;\n" for line in lines))
    lab.arguments = ["-P", PARTITIONS]


def have_carrier(hosts: list[Host], interface: str = "ib0") -> Callable[[], bool]:
    return lambda: all(host.net("carrier", interface) for host in hosts)


def all_name(manager: Host, hosts: list[Host]) -> bool:
    """Whether the hosts' ports have that manager's LID as their SM's."""
    nodes = fabric.state()
    return all(nodes[host.name]["sm_lid"] == nodes[manager.name]["lid"] for host in hosts)


def count_members(lab: Lab, asker: Host, mgid: str) -> int:
    text = lab.tool(asker, "saquery", "--smkey", "1", "--mgid", mgid, "MCMR")
    return text.count("MCMember Record dump")


def group_answers(lab: Lab) -> bool:
    """Whether a ping from h3 reaches a member of GROUP."""
    return not unreachable([(lab.h3, GROUP)], 20)


def ping_all(lab: Lab, name: str, hosts: list[Host], limit_s: int = 20) -> None:
    """IPv4 and IPv6 at the full MTU, from each host to the next five."""
    pairs = [(a, address) for i, a in enumerate(hosts) for b in (hosts[i + 1:] + hosts[:i])[:5]
             for address in (b.ip4, b.ip6)]
    missing = unreachable(pairs, limit_s, hosts[0].net("mtu") - IPV6_AND_ICMP_HEADER_BYTES)
    lab.check(name, not missing, missing[:12])


def new_group(lab: Lab, name: str, sender: Host, listeners: list[Host]) -> None:
    """The listeners make a group that nobody has used; the sender joins as a sender only."""
    group = next(unused_groups)
    with contextlib.ExitStack() as stack:
        members = {host: stack.enter_context(host.listen(group)) for host in listeners}
        missing = deaf(sender, group, members, 20)
    lab.check(name, not missing, missing)


def wait_for_links(lab: Lab, name: str) -> None:
    lab.figures[name] = {
        "active_s": lab.wait(f"{name}: all ports are Active", fabric.all_active, 60),
        "then_carrier_s": lab.wait(f"{name}: IPoIB has carrier", have_carrier(lab.hosts), 60)}


def bring_up(lab: Lab, other: bool = False) -> Manager:
    manager = lab.start(lab.h1, MASTER_PRIORITY, other)
    wait_for_links(lab, "bring-up")
    if ":ffff::" not in lab.broadcast_mgid:  # IPv6 keeps the groups of the P_Key it started with
        for host in lab.hosts:
            host.restart_interface()
        lab.wait("bring-up: carrier in the partition", have_carrier(lab.hosts), 60)
    ping_all(lab, "bring-up: pings", lab.hosts)
    return manager


def add_standby(lab: Lab, other: bool = True) -> Manager:
    standby = lab.start(lab.h2, STANDBY_PRIORITY, other)
    lab.wait("the second manager stands by", lambda: standby.state() == "standby", 60)
    time.sleep(3)  # in which it copies the master's state
    return standby


def one_master(lab: Lab, name: str, managers: list[Manager]) -> Manager:
    """Waits until one of two managers rules for good and the other stands by."""
    def settled() -> bool:
        by_state.clear()
        by_state.update({manager.state(): manager for manager in managers})
        return (set(by_state) == {"master", "standby"} and fabric.all_active() and
                all_name(by_state["master"].host, lab.hosts))

    by_state: dict[str, Manager] = {}
    lab.wait(f"{name}: one master", settled, 120)
    time.sleep(12)
    lab.wait(f"{name}: still one master", settled, 120)
    lab.wait(f"{name}: carrier", have_carrier(lab.hosts), 40)
    return by_state["master"]


def prove_service(lab: Lab, name: str, manager: Manager, hosts: list[Host]) -> None:
    """Makes every kernel ask for new paths and groups, with no port event to help it."""
    members = count_members(lab, manager.host, lab.broadcast_mgid)
    lab.check(f"{name}: the SA knows the broadcast members", members >= len(hosts),
              f"{members} of {len(hosts)}")
    lost = [a.name for a, b in zip(hosts, hosts[1:] + hosts) if not route(a, b.ip4)]
    lab.check(f"{name}: rdma_cm resolves new routes", not lost, lost)
    new_group(lab, f"{name}: a new group delivers", hosts[0], hosts[1:])
    for host in hosts:
        host.restart_interface()
    if lab.expect(f"{name}: carrier after ifdown and ifup", have_carrier(hosts), 20) is not None:
        ping_all(lab, f"{name}: pings on new paths", hosts)
    nodes = fabric.state()
    astray = [host.name for host in hosts
              if nodes[host.name]["sa_lid"] != nodes[manager.host.name]["lid"]]
    lab.check(f"{name}: the kernels ask the master's LID", not astray, astray)
