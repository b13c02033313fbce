"""A running master and standby are replaced by the build under test."""

import json
import re

from ..lab import Lab
from ..manager import Manager, run
from ..probes import PingStream
from ..steps import MASTER_PRIORITY, add_standby, bring_up, have_carrier, one_master, prove_service
from ..watch import FEWEST_PINGS, Watch
from .failover import wait_for_takeover
from .partitions import RED, add_red_interfaces, check_apart, check_reach, red, set_red_members
from .registry import ALL_PKEY_EVENTS, scenario

DRAINED = "spine1"


def memberships(lab: Lab, master: Manager) -> set[tuple[str, ...]]:
    """Each is an MGID, a port's GID and the MLID."""
    text = lab.tool(master.host, "saquery", "--smkey", "1", "MCMR")
    return set(re.findall(r"MGID\.+(\S+)\s+PortGid\.+(\S+).*?mlid\.+(\S+)", text, re.DOTALL))


def check_kept(lab: Lab, name: str, master: Manager, members: set[tuple[str, ...]]) -> None:
    if not lab.only_ibsmd:
        return
    lost = members - memberships(lab, master)
    lab.check(f"{name}: every member is kept", len(members) > len(lab.hosts) and not lost, lost)
    cables = json.loads(run("ibsmctl", "-S", master.folder, "--json", "balance", DRAINED).stdout)
    lab.check(f"{name}: the drain is kept", {cable["pairs"] for cable in cables} == {0}, cables)
    lab.check(f"{name}: the drain is known",
              f"{DRAINED} is drained" in run("ibsmctl", "-S", master.folder, "doctor").stdout)


@scenario(ALL_PKEY_EVENTS)
def upgrade(lab: Lab) -> None:
    """Two of the other manager are replaced by ours, the standby first, each keeping its state."""
    h2, h3, h4, h5, h6 = lab.hosts[1:6]
    lab.figures["from"] = run(lab.job["other"][0], "--version").stdout.strip()
    set_red_members(lab, h3, h6)
    master, standby = bring_up(lab, other=True), add_standby(lab)
    if lab.only_ibsmd:
        done = run("ibsmctl", "-S", master.folder, "drain", DRAINED)
        lab.check("ibsmctl drain", not done.returncode, done.stdout)
    add_red_interfaces(h2, h3, h4, h5, h6)
    lab.wait("members have carrier", have_carrier([h3, h4, h5, h6], RED), 30)
    check_reach(lab, "members talk beforehand", (h3, h6))
    in_partition = PingStream(h3, red(h6))
    watch = Watch(lab, "upgrade", lab.hosts)
    members = memberships(lab, master)

    standby.stop()
    standby = add_standby(lab, other=False)
    master.stop()
    wait_for_takeover(lab, watch, h2)
    check_kept(lab, "half way", standby, members)
    master = one_master(lab, "upgrade", [lab.start(lab.h1, MASTER_PRIORITY), standby])
    watch.expect_sa_answer()
    check_kept(lab, "upgrade", master, members)
    pings = watch.figures["partition"] = in_partition.stop()
    watch.stop_unnoticed()
    lab.check("no ping in the partition is lost",
              pings["sent"] >= FEWEST_PINGS and not (lab.only_ibsmd and pings["lost"]), pings)
    check_reach(lab, "members reach full members", (h6, h3), (h4, h3), (h5, h6))
    check_apart(lab, "limited members and strangers stay apart", (h4, h5), (h2, h3))
    prove_service(lab, "upgrade", master, lab.hosts)
