"""Waiting for a condition rather than for a time."""

import os
import time
from typing import Callable, Optional, TypeVar

T = TypeVar("T")

PATIENCE_S = float(os.environ.get("LAB_PATIENCE", 60))


def wait_for(condition: Callable[[], Optional[T]], what: str = "a condition",
             seconds: float = PATIENCE_S, slowdown: float = 2) -> T:
    """Returns the condition's first true value, or raises TimeoutError.

    Each pause between two looks is `slowdown` times the last, up to 50 ms.
    """
    deadline = time.monotonic() + seconds
    pause_s = 0.001
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(pause_s)
        pause_s = min(slowdown * pause_s, 0.05)
    return value
