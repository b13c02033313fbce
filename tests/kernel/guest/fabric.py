"""The fabric that the vib module makes: its cables and power, and what it has seen."""

import json
from typing import Iterable, Optional, TypedDict

from .files import read, write

VIB = "/sys/kernel/debug/vib"
ACTIVE = 4


class Node(TypedDict):
    name: str
    guid: str
    lid: int
    sm_lid: int
    sa_lid: int  # where its last SA request went
    is_sm: int
    ports: dict[str, int]  # the state of each that has a cable
    tallies: dict[str, int]  # events, SA requests and drops; vib.h lists them


State = dict[str, Node]


def control(line: str) -> None:
    """"pull NODE [PORT]", "plug NODE [PORT]", "remove HOST" or "add HOST"."""
    write(f"{VIB}/control", line)


def mark(text: str) -> None:
    """Puts a line into the trace."""
    control(f"mark {text}"[:120])


def trace() -> str:
    return read(f"{VIB}/trace")


def lose_mads(percent: int) -> None:
    write("/sys/module/vib/parameters/mad_loss_percent", str(percent))


def offer_adaptive(reading: int) -> None:
    """vib/adaptive.c lists the readings. 0 takes it away."""
    write("/sys/module/vib/parameters/adaptive", str(reading))


def state() -> State:
    return {node["name"]: node for node in map(json.loads, read(f"{VIB}/state").splitlines())}


def all_active() -> bool:
    return all(port == ACTIVE for node in state().values() for port in node["ports"].values())


def tallies(before: Optional[State] = None, names: Iterable[str] = ()) -> dict[str, int]:
    """What has been counted since a state, over some nodes or over all. Zeros are left out."""
    nodes = state()
    sums: dict[str, int] = {}
    for name in list(names) or nodes:
        for key, count in nodes[name]["tallies"].items():
            sums[key] = sums.get(key, 0) + count - (before[name]["tallies"][key] if before else 0)
    return {key: count for key, count in sums.items() if count}
