"""The only manager goes away and returns."""

import time
from signal import SIGKILL, SIGTERM

from ..lab import Lab
from ..steps import (GROUP, GROUP_MGID, MASTER_PRIORITY, bring_up, count_members, have_carrier,
                     prove_service)
from ..watch import Watch
from .registry import scenario


@scenario(quick=[0])
def restart(lab: Lab) -> None:
    """It is restarted at once, after a stop in good order and after a kill."""
    manager = bring_up(lab)
    for number in SIGTERM, SIGKILL:
        watch = Watch(lab, number.name, lab.hosts)
        manager.stop(number)
        manager = lab.start(lab.h1, MASTER_PRIORITY)
        watch.expect_sa_answer()
        watch.stop_unnoticed()
        prove_service(lab, number.name, manager, lab.hosts)


@scenario(quick=[0])
def outage(lab: Lab) -> None:
    """It is away for longer than hosts retry, while one comes up and another leaves a group."""
    manager = bring_up(lab)
    lab.h5.ip("link set ib0 down")
    with lab.h6.listen(GROUP):
        time.sleep(3)
        lab.check("the host is a member", count_members(lab, lab.h1, GROUP_MGID) == 1)
        manager.stop()
    lab.h5.ip("link set ib0 up")
    time.sleep(35)
    manager = lab.start(lab.h1, MASTER_PRIORITY)
    carrier_s = lab.figures["carrier_s"] = lab.wait("carrier", have_carrier(lab.hosts), 60)
    lab.check("the host that came up does not wait for its own next retry", carrier_s < 3,
              f"carrier after {carrier_s} s")
    time.sleep(60)
    lab.check("the host that left is no member a minute later",
              not count_members(lab, lab.h1, GROUP_MGID))
    prove_service(lab, "return", manager, lab.hosts)
