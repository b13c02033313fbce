"""How fast the simulator passes SMPs when no manager is in the way.

Where the kernel places the simulator and its client changes that rate twofold, so there are two.
"""

import contextlib
import json
import os
from typing import Iterator

from lab import Lab
from lab.manager import Figures

WINDOW = 16  # no contender has more SMPs outstanding
BURSTS, BURST_SMPS, STREAM_SMPS = 4, 10_000, 60_000


@contextlib.contextmanager
def confined(pid: int, core: int) -> Iterator[None]:
    cores = os.sched_getaffinity(pid)
    os.sched_setaffinity(pid, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(pid, cores)


def simulator_rates(lab: Lab) -> Figures:
    """In SMPs a second, of the cheapest kind: at best, and when placed as a manager is."""
    def rate(smps: int) -> float:
        return float(json.loads(lab.run(lab.build.smp_rate, str(smps), str(WINDOW)))["smps_per_s"])

    cores = sorted(os.sched_getaffinity(0))
    with confined(lab.simulator.pid, cores[0]), confined(os.getpid(), cores[-1]):
        best = max(rate(BURST_SMPS) for _ in range(BURSTS))
    bare = rate(STREAM_SMPS)
    return {"limit_rate": max(best, bare), "bare_rate": bare}
