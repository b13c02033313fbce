"""A blank fabric comes up."""

import contextlib
import re
import time

from .. import fabric
from ..lab import Lab
from ..manager import run
from ..rdma_cm import UDP_OVER_UD, RdmaId, route
from ..steps import (MASTER_PRIORITY, STANDBY_PRIORITY, bring_up, count_members, new_group,
                     one_master, prove_service, wait_for_links)
from ..watch import Watch
from .registry import scenario

SWITCHES = 4


def check_tables(lab: Lab) -> None:
    """Tables of many RMPP segments arrive whole, also on the manager's own port."""
    hosts = len(lab.hosts)
    nodes, ports = hosts + SWITCHES, hosts + 7 * SWITCHES
    for host, table, fewest in ((lab.h4, "NR", nodes), (lab.h4, "PIR", ports),
                                (lab.h4, "LR", 2 * nodes), (lab.h4, "PR", hosts * hosts),
                                (lab.h4, "LFTR", SWITCHES), (lab.h4, "MCMR", 2),
                                (lab.h4, "SL2VL", hosts), (lab.h4, "SR", 0),
                                (lab.h1, "PIR", ports)):
        records = lab.tool(host, "saquery", "-t", "10000", table).count("Record dump")
        lab.check(f"saquery {table} is whole", records >= fewest, f"{records} of {fewest}")


@scenario(quick=[0])
def bringup(lab: Lab) -> None:
    """IPoIB over IPv4 and IPv6, multicast, the diagnostics, RMPP tables and rdma_cm work."""
    manager = bring_up(lab)
    count, nodes = len(lab.hosts), fabric.state()
    new_group(lab, "a new group delivers", lab.h3, [lab.h2, lab.h5, lab.h6])
    lab.check("ibstat", run("ibstat").stdout.count("State: Active") == count)
    found = re.findall("^(Ca|Switch)", lab.tool(lab.h4, "ibnetdiscover"), re.M)
    lab.check("ibnetdiscover finds all", len(found) == count + SWITCHES)
    lab.check("sminfo names the master", "SMINFO_MASTER" in lab.tool(lab.h4, "sminfo"))
    lab.check("all hosts are broadcast members",
              count_members(lab, lab.h4, lab.broadcast_mgid) == count)
    check_tables(lab)
    for address in lab.h6.ip4, lab.h6.ip6:
        path = route(lab.h3, address)
        lab.check(f"rdma_cm resolves {address}",
                  path and path.dlid == nodes["h6"]["lid"] and not path.hop_limit, path)
    with contextlib.closing(RdmaId(lab.h3, UDP_OVER_UD)) as rdma:
        lab.check("rdma_cm creates a group", rdma.join("239.3.0.1"))
    lab.tool(lab.h4, "perfquery", "-x", str(nodes["leaf1"]["lid"]), "1")
    lab.check("the manager is running", manager.alive())


@scenario()
def together(lab: Lab) -> None:
    """Two managers start at once."""
    master = one_master(lab, "start", [lab.start(lab.h2, STANDBY_PRIORITY, other=True),
                                       lab.start(lab.h1, MASTER_PRIORITY)])
    lab.check("the better manager is master", master.host == lab.h1)
    prove_service(lab, "start", master, lab.hosts)


@scenario()
def late_link(lab: Lab) -> None:
    """The manager starts 8 s before its port has a link."""
    fabric.control("pull h1")
    manager = lab.start(lab.h1, MASTER_PRIORITY)
    time.sleep(8)
    lab.check("the manager waits", manager.alive(), manager.last_words())
    fabric.control("plug h1")
    wait_for_links(lab, "link")
    prove_service(lab, "link", manager, lab.hosts)


@scenario()
def same_port(lab: Lab) -> None:
    """A second manager is started on the master's port."""
    manager = bring_up(lab)
    watch = Watch(lab, "second start", lab.hosts)
    second = lab.start(lab.h1, STANDBY_PRIORITY, other=True, folder="second")
    lab.expect("the second manager gives up", lambda: not second.alive(), 30)
    watch.stop_unnoticed()
    lab.check("the first is still master",
              manager.state() == "master" and fabric.state()["h1"]["is_sm"])
    prove_service(lab, "second start", manager, lab.hosts)
