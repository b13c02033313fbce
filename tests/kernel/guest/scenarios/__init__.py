"""What is done to a manager, and what must hold afterwards. Importing a file registers its own."""

from . import bringup, chaos, congestion, failover, links, observer, partitions, restart, sa, vports
from .registry import SCENARIOS

__all__ = ["SCENARIOS", "bringup", "chaos", "congestion", "failover", "links", "observer",
           "partitions", "restart", "sa", "vports"]
