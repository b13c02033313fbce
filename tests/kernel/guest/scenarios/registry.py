"""The list of scenarios."""

from typing import Callable, NamedTuple, Sequence

from ..lab import Lab

Run = Callable[[Lab], None]
ALL_PKEY_EVENTS = 0, 1, 2


class Scenario(NamedTuple):
    run: Run
    pkey_events: Sequence[int]  # it is run once in each of these modes
    quick: Sequence[int]  # and in these, as part of the quick set
    seeded: bool


SCENARIOS: dict[str, Scenario] = {}


def scenario(pkey_events: Sequence[int] = (0,), quick: Sequence[int] = (),
             seeded: bool = False) -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        SCENARIOS[run.__name__] = Scenario(run, pkey_events, quick, seeded)
        return run
    return register
