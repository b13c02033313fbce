"""The results file, a JSON object for each run of a scenario, and the medians drawn from it."""

import json
import math
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple, Optional

from lab.manager import Figures

from .measures import Measure
from .scenarios import CONTENDERS


class Key(NamedTuple):
    fabric: str
    scenario: str
    contender: str
    run: int


@dataclass
class Outcome:
    steps: dict[str, Figures] = field(default_factory=dict)
    error: str = ""


class Median(NamedTuple):
    values: list[float]  # one for each of the measure's figures; none if most runs fell short
    smps: Optional[float]
    runs: int
    ok: bool             # the read-back found nothing wrong in any run


class Results:
    """Outcomes are appended as they end; a later one replaces an earlier one with its key."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.outcomes: dict[Key, Outcome] = {}
        for number, line in enumerate(path.read_text().splitlines() if path.exists() else [], 1):
            try:
                record = json.loads(line)
                key = Key._make(record[name] for name in Key._fields)
                self.outcomes[key] = Outcome(record["steps"], record["error"])
            except (ValueError, KeyError, TypeError):
                raise ValueError(f"{path}:{number}: not a result; delete this line") from None

    def add(self, key: Key, outcome: Outcome) -> None:
        self.outcomes[key] = outcome
        with open(self.path, "a") as file:
            file.write(json.dumps(key._asdict() | asdict(outcome)) + "\n")

    def fabrics(self) -> list[str]:
        return list(dict.fromkeys(key.fabric for key in self.outcomes))

    def contenders(self) -> list[str]:
        return [name for name in CONTENDERS if any(key.contender == name for key in self.outcomes)]

    def _runs(self, fabric: str, step: str, contender: Optional[str] = None) -> list[Figures]:
        return [outcome.steps[step] for key, outcome in self.outcomes.items()
                if key.fabric == fabric and contender in (None, key.contender)
                and step in outcome.steps]

    def title(self, fabric: str) -> str:
        hosts = max((figures.get("hosts", 0) for key, outcome in self.outcomes.items()
                     if key.fabric == fabric for figures in outcome.steps.values()), default=0)
        return f"{Path(fabric).name}, {hosts:,} hosts"

    def rates(self, fabric: str) -> dict[str, float]:
        """The simulator's, over all bring-ups of a fabric, so that one holds for all managers."""
        runs = [run for run in self._runs(fabric, "bringup") if "limit_rate" in run]
        if not runs:
            return {}
        return {"limit_rate": max(run["limit_rate"] for run in runs),
                "bare_rate": statistics.harmonic_mean([run["bare_rate"] for run in runs])}

    def _derived(self, fabric: str, run: Figures) -> Figures:
        smps = run.get("gets", 0) + run.get("sets", 0)
        derived = {"smps": smps} if "gets" in run else {}
        if smps and "limit_rate" in run:
            rates = self.rates(fabric)
            derived["over_limit"] = run["seconds"] * rates["limit_rate"] / smps
            derived["over_bare"] = run["seconds"] * rates["bare_rate"] / smps
        return run | derived

    def median(self, fabric: str, contender: str, measure: Measure) -> Optional[Median]:
        """None if there is nothing to show, not even a failure."""
        runs = [self._derived(fabric, run) for run in self._runs(fabric, measure.step, contender)]

        def middle(figure: str) -> Optional[float]:
            """A run that never got as far as the figure counts as the worst."""
            value = statistics.median([run.get(figure, math.inf) for run in runs] or [math.inf])
            return float(value) if math.isfinite(value) else None

        values = [value for value in map(middle, measure.figures) if value is not None]
        ok = all(run["ok"] for run in runs)
        if not values and (ok or not measure.is_duration):
            return None
        return Median(values, middle("smps"), len(runs), ok or measure.is_detail)


def quantity(value: float, unit: str = "") -> str:
    """Three digits, and no fewer than the whole part."""
    if unit == "s" and value < 1:
        return quantity(1000 * value, "ms")
    digits = f"{value:{',.0f' if value >= 99.95 else '.3g'}}"
    return digits + unit if unit in ("", "×") else f"{digits} {unit}"
