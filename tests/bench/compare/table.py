"""The results as one Markdown table."""

from typing import Iterator, Optional

from .measures import MEASURES, Measure
from .results import Median, Results, quantity

LEGEND = """\
Medians of so many runs; where the managers' counts differ, each has its own. In brackets: so many
times ibsmd's figure. † marks a step that, in at least one run, left routes missing, ports inactive,
a credit loop, queries unanswered or a change undone."""


def cell(median: Optional[Median], ours: Optional[Median], measure: Measure) -> str:
    if not median:
        return ""
    shown = " / ".join(quantity(value, measure.unit) for value in median.values) or "never"
    if not median.ok:
        shown += " †"
    if ours and len(ours.values) == len(median.values) == 1 and measure.unit != "×":
        shown += f" ({quantity(median.values[0] / ours.values[0], '×')})" if ours.values[0] else ""
    return shown


def row(results: Results, fabric: str, contenders: list[str], measure: Measure) -> list[str]:
    """Empty if nobody was measured."""
    medians = {name: results.median(fabric, name, measure) for name in contenders}
    runs = [str(median.runs) for median in medians.values() if median]
    if not runs:
        return []
    rates = {name: f"{round(rate, -3):,.0f}" for name, rate in results.rates(fabric).items()}
    cells = [measure.label.format(**rates), ", ".join(runs) if len(set(runs)) > 1 else runs[0]]
    for name, median in medians.items():
        smps = median.smps if median and measure.is_duration else None
        cells += [cell(median, None if name == "ibsmd" else medians.get("ibsmd"), measure),
                  "" if smps is None else f"{smps:,.0f}"]
    return cells


def rows(results: Results, contenders: list[str]) -> Iterator[list[str]]:
    for fabric in results.fabrics():
        yield [f"**{results.title(fabric)}**", *[""] * (1 + 2 * len(contenders))]
        yield from filter(None, (row(results, fabric, contenders, each) for each in MEASURES))


def markdown(results: Results) -> str:
    contenders = results.contenders()
    heading = ["", "runs", *(title for name in contenders for title in (name, "SMPs"))]
    body = list(rows(results, contenders))
    widths = [max(map(len, column)) for column in zip(heading, *body)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells: list[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    failures = [f"- {key.contender} failed in `{key.scenario}` on {results.title(key.fabric)}: "
                f"{outcome.error}" for key, outcome in results.outcomes.items() if outcome.error]
    return "\n".join([*map(line, [heading, rule, *body]), "", LEGEND, "", *failures]).strip() + "\n"
