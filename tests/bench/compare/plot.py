"""The times as an SVG picture: a panel for each fabric, on one logarithmic scale."""

import html
import math
from typing import Iterator

from .measures import MEASURES, Measure
from .results import Median, Results, quantity

COLOURS = {"ibsmd": "#0b62d6", "opensm": "#8b93a1", "opensm-ftree": "#8a4fd0",
           "opensm-tuned": "#d97400"}
COLUMNS, LABEL_WIDTH, AXIS_WIDTH, ROW_HEIGHT, MARGIN, LETTER_WIDTH = 2, 170, 300, 16, 24, 7
PANEL_WIDTH = LABEL_WIDTH + AXIS_WIDTH + MARGIN

Row = tuple[Measure, dict[str, Median]]


def timed_rows(results: Results, fabric: str) -> Iterator[Row]:
    for measure in MEASURES:
        medians = {name: results.median(fabric, name, measure) for name in COLOURS}
        times = {name: median for name, median in medians.items()
                 if median and any(median.values)}
        if times and measure.unit == "s" and not measure.is_detail:
            yield measure, times


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" {style}>{html.escape(words)}</text>'


def dot(x: float, y: float, colour: str, ok: bool = True) -> str:
    return (f'<circle cx="{x:.1f}" cy="{y}" r="3.5" stroke="{colour}" stroke-width="1.5"'
            f' fill="{colour if ok else "white"}" opacity="0.85"/>')


def panel(title: str, rows: list[Row], decades: range) -> Iterator[str]:
    def x_of(seconds: float) -> float:
        return LABEL_WIDTH + AXIS_WIDTH * (math.log10(seconds) - decades[0]) / (len(decades) - 1)

    bottom = (len(rows) + 1) * ROW_HEIGHT
    yield text(0, 0, title, 'font-weight="bold" font-size="13"')
    for decade in decades:
        x = x_of(10 ** decade)
        yield f'<path d="M{x:.1f} {ROW_HEIGHT / 2}V{bottom}" stroke="#e2e5ea"/>'
        yield text(x, bottom + 8, quantity(10 ** decade, "s"),
                   'text-anchor="middle" font-size="9" fill="#636c7c"')
    for number, (measure, times) in enumerate(rows, 1):
        y = number * ROW_HEIGHT + 4
        yield text(LABEL_WIDTH - 10, y, measure.label, 'text-anchor="end"')
        places = {name: x_of(median.values[0]) for name, median in times.items()}
        yield (f'<path d="M{min(places.values()):.1f} {y}H{max(places.values()):.1f}"'
               ' stroke="#c3c9d4" stroke-width="2"/>')
        yield from (dot(places[name], y, COLOURS[name], times[name].ok) for name in reversed(times))


def legend(contenders: list[str]) -> Iterator[str]:
    yield text(MARGIN, MARGIN, "Median time; left is faster")
    x = MARGIN + LABEL_WIDTH
    for name in contenders:
        yield dot(x, MARGIN, COLOURS[name]) + text(x + 8, MARGIN, name)
        x += MARGIN + LETTER_WIDTH * len(name)
    yield dot(MARGIN + LABEL_WIDTH, 1.7 * MARGIN, "#1b2230", ok=False)
    yield text(MARGIN + LABEL_WIDTH + 8, 1.7 * MARGIN, "left a credit loop or another fault")


def svg(results: Results) -> str:
    panels = [(results.title(fabric), rows) for fabric in results.fabrics()
              if (rows := list(timed_rows(results, fabric)))]
    logs = [math.log10(median.values[0]) for _, rows in panels for _, times in rows
            for median in times.values()] or [0]
    decades = range(math.floor(min(logs)), math.floor(max(logs)) + 2)

    parts = list(legend(results.contenders()))
    top = 3 * MARGIN
    for first in range(0, len(panels), COLUMNS):
        side_by_side = panels[first:first + COLUMNS]
        for column, (title, rows) in enumerate(side_by_side):
            parts += [f'<g transform="translate({MARGIN + column * PANEL_WIDTH} {top})">',
                      *panel(title, rows, decades), "</g>"]
        top += (max(len(rows) for _, rows in side_by_side) + 4) * ROW_HEIGHT
    size = f'width="{MARGIN + PANEL_WIDTH * min(COLUMNS, len(panels) or 1)}" height="{top:.0f}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif"'
                      ' font-size="11" fill="#1b2230">', f'<rect {size} fill="white"/>',
                      *parts, "</svg>\n"])
