"""Runs any subnet manager on a private ibsim and judges the fabric from outside.

The system tests and scripts/bench share it. docs/internals/testing.md describes the figures.
"""

from .build import Build
from .manager import Manager
from .simulator import BROADCAST_MLID, Cable, Lab
from .waiting import wait_for

__all__ = ["BROADCAST_MLID", "Build", "Cable", "Lab", "Manager", "wait_for"]
