"""What is done to a manager, and what must hold afterwards. Importing a file registers its own."""

from . import bringup, chaos, failover, links, partitions, restart, sa
from .registry import SCENARIOS

__all__ = ["SCENARIOS", "bringup", "chaos", "failover", "links", "partitions", "restart", "sa"]
