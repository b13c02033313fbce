"""The partition file changes under running hosts."""

import time
from signal import SIGHUP

from ..host import Host
from ..lab import Lab
from ..rdma_cm import route
from ..steps import (MASTER_PRIORITY, bring_up, have_carrier, ping_all, prove_service,
                     set_partitions)
from ..traffic import unreachable
from ..watch import Watch
from .registry import scenario

RED = "ib0.8001"
MTU_2048, MTU_4096 = 4, 5
IPOIB_HEADER_BYTES = 4


def red(host: Host) -> str:
    return f"10.1.0.{host.number}"


def set_red_members(lab: Lab, *full: Host) -> None:
    members = [f"{host.guid}=full" for host in full]
    members += [f"{host.guid}=limited" for host in (lab.h4, lab.h5)]
    set_partitions(lab, "Default=0x7fff, ipoib : ALL=full",
                   f"red=0x0001, ipoib : {', '.join(members)}")


def add_red_interfaces(*hosts: Host) -> None:
    for host in hosts:
        host.ip(f"link add link ib0 name {RED} type ipoib pkey 0x8001",
                f"address add {red(host)}/24 dev {RED}", f"link set {RED} up")


def check_reach(lab: Lab, name: str, *pairs: tuple[Host, Host]) -> None:
    missing = unreachable([(a, red(b)) for a, b in pairs], 40)
    lab.check(name, not missing, missing)


def check_apart(lab: Lab, name: str, *pairs: tuple[Host, Host]) -> None:
    lab.check(name, len(unreachable([(a, red(b)) for a, b in pairs], 3)) == len(pairs))


@scenario(quick=[0])
def partitions(lab: Lab) -> None:
    """Members and strangers make a child interface; reloads remove and add members."""
    h2, h3, h4, h5, h6 = lab.hosts[1:6]
    set_red_members(lab, h3, h6)
    manager = bring_up(lab)
    add_red_interfaces(h2, h3, h4, h5, h6)
    lab.wait("members have carrier", have_carrier([h3, h4, h5, h6], RED), 30)
    check_reach(lab, "members reach full members", (h3, h6), (h6, h3), (h4, h3), (h5, h6), (h3, h4))
    check_apart(lab, "limited members and strangers stay apart", (h4, h5), (h2, h3), (h3, h2))
    path = route(h4, red(h3), source=red(h4))
    lab.check("rdma_cm resolves in the partition", path and path.pkey & 0x7fff == 1, path)

    watch = Watch(lab, "remove", lab.hosts)
    set_red_members(lab, h3)
    manager.signal(SIGHUP)
    lab.expect("the removed member loses carrier", lambda: not h6.net("carrier", RED), 30)
    watch.stop_unnoticed()
    check_apart(lab, "the removed member is cut off", (h3, h6), (h6, h3))
    check_reach(lab, "the others still talk", (h4, h3), (h3, h5))

    set_red_members(lab, h2, h3, h6)
    manager.signal(SIGHUP)
    lab.wait("added members get carrier", have_carrier([h2, h6], RED), 60)
    check_reach(lab, "added members talk", (h3, h6), (h6, h4), (h2, h3), (h5, h2))
    prove_service(lab, "after", manager, lab.hosts)


@scenario()
def group_mtu(lab: Lab) -> None:
    """The broadcast group's MTU goes from 2048 to 4096 by a reload, and back by a restart."""
    def set_mtu(code: int) -> None:
        set_partitions(lab, f"Default=0x7fff, ipoib, mtu={code} : ALL=full")

    def prove_mtu(name: str, size: int) -> None:
        lab.wait(f"{name}: the SA answers", lambda: route(lab.h5, lab.h4.ip4), 30)
        lab.expect(f"{name}: IPoIB uses packets of {size} bytes", lambda: all(
            host.net("mtu") == size - IPOIB_HEADER_BYTES for host in lab.hosts), 30)
        time.sleep(3)
        ping_all(lab, f"{name}: pings", lab.hosts)
        prove_service(lab, name, manager, lab.hosts)

    set_mtu(MTU_2048)
    manager = bring_up(lab)
    set_mtu(MTU_4096)
    manager.signal(SIGHUP)
    prove_mtu("reload", 4096)
    set_mtu(MTU_2048)
    manager.stop()
    manager = lab.start(lab.h1, MASTER_PRIORITY)
    prove_mtu("restart", 2048)
