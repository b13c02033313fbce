"""What the host asks of the guest, and what it gets back."""

from typing import Any, TypedDict

Figures = dict[str, Any]


class Job(TypedDict):
    scenario: str
    ours: list[str]  # the command line of the manager under test
    other: list[str]  # and of the second manager, which may be the same
    programs: dict[str, str]  # the path of each tool
    seed: int
    rounds: int


class Result(TypedDict):
    failed: list[str]  # the checks that failed
    skipped: str  # why the scenario does not apply, or nothing
    figures: Figures
