"""Guests on virtual functions, in tenants' partitions. All addresses are in one IP subnet."""

import itertools
import json
import os
from signal import SIGKILL
from typing import Optional

from .. import fabric
from ..files import read, write
from ..host import Host
from ..lab import Lab, Skipped
from ..manager import Manager, run
from ..steps import MASTER_PRIORITY, add_standby, all_name, have_carrier, set_partitions
from ..traffic import unreachable
from .registry import ALL_PKEY_EVENTS, scenario

FUNCTIONS = f"{fabric.VIB}/functions"


def guid(name: str) -> str:
    return f"{0x0200000000001000 + int(name[1:]):#018x}"


def functions() -> dict[str, dict[str, int]]:
    return {line["name"]: line for line in map(json.loads, read(FUNCTIONS).splitlines())}


def attach(name: str, host: Host, index: int, needs_lid: bool = True, needs_grh: bool = True,
           guest: Optional[Host] = None) -> Host:
    write(FUNCTIONS, f"add {name} {host.name} {index} {needs_lid:d} {needs_grh:d}")
    if guest:
        guest.take_interface()
    return guest or Host(name, guid(name))


def partition(lab: Lab, manager: Manager, *words: str) -> None:
    os.environ["RUNTIME_DIRECTORY"] = manager.folder
    done = run("ibsmctl", "partition", *words)
    lab.check(f"partition {words[0]} {words[1]}", not done.returncode, done.stdout)


def check_together(lab: Lab, name: str, guests: list[Host]) -> None:
    lab.wait(f"{name}: carrier", have_carrier(guests), 60)
    missing = unreachable([(a, b.ip4) for a, b in itertools.permutations(guests, 2)], 30)
    lab.check(f"{name}: pings", not missing, missing)


def check_apart(lab: Lab, name: str, these: list[Host], those: list[Host]) -> None:
    pairs = [pair for a in these for b in those for pair in ((a, b.ip4), (b, a.ip4))]
    missing = unreachable(pairs, 3)
    lab.check(name, len(missing) == len(pairs), f"only these fail: {missing}")


@scenario(pkey_events=ALL_PKEY_EVENTS, quick=[0])
def virtual_functions(lab: Lab) -> None:
    """Two tenants share two adapters. A guest changes tenant, one moves, and the master dies."""
    if not lab.only_ibsmd:
        raise Skipped("OpenSM has no virtual ports")
    set_partitions(lab, "Default=0x7fff, ipoib : ALL=limited, SELF=full")
    lab.arguments += ["--virtual-ports", "on"]
    red = [attach("v101", lab.h3, 1), attach("v102", lab.h4, 7, needs_grh=False)]
    master = lab.start(lab.h1, MASTER_PRIORITY)
    lab.wait("all ports are Active", fabric.all_active, 60)
    partition(lab, master, "create", "red", *map(guid, ["v101", "v102", "v103"]), "--index0",
              "--ipoib", "--pkey", "0x10")
    partition(lab, master, "create", "blue", *map(guid, ["v104", "v105"]), "--index0", "--ipoib")
    red.append(attach("v103", lab.h3, 2, needs_lid=False))
    blue = [attach("v104", lab.h3, 3), attach("v105", lab.h4, 1, needs_lid=False)]
    stranger = attach("v106", lab.h5, 1)
    check_together(lab, "red", red)
    check_together(lab, "blue", blue)
    lab.wait("the stranger and the hypervisors have carrier",
             have_carrier([stranger, lab.h3, lab.h4]), 60)
    for host in stranger, lab.h3:
        host.ip("link add link ib0 name red type ipoib pkey 0x8010", "link set red up")
    check_apart(lab, "red reaches nobody else", red, [*blue, stranger, lab.h1, lab.h3, lab.h4])
    lab.check("naming red's key gets nobody in",
              not any(host.net("carrier", "red") for host in (stranger, lab.h3)))

    mover = red.pop(1)
    partition(lab, master, "remove", "red", mover.guid)
    check_apart(lab, "a removed guest is cut off", [mover], red)
    partition(lab, master, "add", "blue", mover.guid)
    blue.append(mover)
    for guest in blue:
        guest.restart_interface()
    check_together(lab, "a guest has changed tenant", blue)

    write(FUNCTIONS, "remove v101")
    attach("v101", lab.h6, 4, guest=red[0])
    red[1].restart_interface()
    check_together(lab, "a guest has moved", red)

    add_standby(lab, other=False)
    lids = {name: function["lid"] for name, function in functions().items()}
    master.stop(SIGKILL)
    lab.wait("the standby takes over", lambda: all_name(lab.h2, lab.hosts), 90)
    check_together(lab, "takeover", blue)
    for guest in red + blue:
        guest.restart_interface()
    check_together(lab, "red on new paths", red)
    check_together(lab, "blue on new paths", blue)
    check_apart(lab, "the tenants are still apart", red, blue)
    after = functions()
    lab.check("guests keep their LIDs", lids == {name: after[name]["lid"] for name in after}, after)
    lab.check("guests ask the new master", {after[guest.name]["sa_lid"] for guest in red + blue} ==
              {fabric.state()["h2"]["lid"]}, after)
