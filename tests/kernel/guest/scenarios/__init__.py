"""What is done to a manager, and what must hold afterwards. Importing a file registers its own."""

from . import (adaptive, bringup, chaos, congestion, failover, links, observer, partitions, restart,
               sa, upgrade, vports)
from .registry import SCENARIOS

__all__ = ["SCENARIOS", "adaptive", "bringup", "chaos", "congestion", "failover", "links",
           "observer", "partitions", "restart", "sa", "upgrade", "vports"]
