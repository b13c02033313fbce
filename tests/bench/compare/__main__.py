"""Runs ibsmd and OpenSM in turn on ibsim, and prints a table of medians and ratios.

A FABRIC is an ibnetdiscover file or a shape, to which @PERCENT adds missing cables: pair, star:10,
ft2:8,4,8, ft3:16@5, dfp:9,8,8, torus:6,6,6,2 or random:64,8,8. The words small, medium and large
stand for fat trees of 128, 3,456 and 11,664 hosts, and shapes for four other fabrics. By default
all of these are run, which takes hours: OpenSM needs 20 s for each event on the largest.

Each scenario is saved as it ends, and a second call runs only what is missing.
"""

import argparse
import itertools
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterable, Iterator

from lab import Build, Lab, shapes

from .plot import svg
from .results import Key, Outcome, Results
from .scenarios import CONTENDERS, SCENARIOS, SEQUENCES, Trial
from .table import markdown

SETS = {"small": ["ft3:8"], "medium": ["ft3:24"], "large": ["ft3:36"],
        "shapes": ["ft3:16@5", "dfp:9,8,8", "torus:6,6,6,2", "random:64,8,8"]}


def list_of(choices: Iterable[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        if set(text.split(",")) - set(choices):
            raise argparse.ArgumentTypeError(f"choose from {','.join(choices)}")
        return text.split(",")
    return names


def parse_arguments(build: Build) -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("fabrics", nargs="*", default=list(SETS), metavar="FABRIC")
    add("-s", "--scenarios", type=list_of(SCENARIOS), default=list(SCENARIOS), metavar="LIST",
        help=f"of {','.join(SCENARIOS)} (default: all)")
    add("-m", "--managers", type=list_of(CONTENDERS), default="ibsmd,opensm,opensm-tuned",
        metavar="LIST", help="default: %(default)s. opensm-ftree runs with -R ftree, and "
        "opensm-tuned also with --maxsmps 16")
    add("-n", "--runs", type=int, default=3, help="default: %(default)s; 0 only prints the results")
    add("-o", "--output", type=Path, default=build.dir / "bench", metavar="FOLDER",
        help="for results.jsonl, table.md and plot.svg (default: %(default)s)")
    add("--redo", action="store_true", help="also run what already has results")
    add("--patience", type=float, default=900, metavar="SECONDS",
        help="give a step up after this long (default: %(default)s)")
    return parser.parse_args()


def file_text(path: str, build: Build) -> str:
    """ibsim reads only a clean dump, and not every release knows speeds above HDR."""
    done = subprocess.run([build.ibsmctl, "topology", "--from", path], text=True,
                          capture_output=True)
    if done.returncode:
        raise ValueError(done.stderr.strip())
    return re.sub(r"(?m)x[NX]DR$", "xHDR", done.stdout)


def shape_text(name: str) -> str:
    shape, _, cut = name.partition("@")
    if not re.fullmatch(r"\d{0,2}|\d{1,2}\.\d+", cut):
        raise ValueError(f"{name}: what follows @ must be a percentage below 100")
    return shapes.build(shape, float(cut or 0)).text()


def loadable_text(fabric: str, build: Build) -> str:
    text = file_text(fabric, build) if os.path.exists(fabric) else shape_text(fabric)
    if len(re.findall(r"(?m)^Ca\t.*\n\[1\]", text)) < 2:
        raise ValueError(f"{fabric}: a manager and a client need two hosts cabled on port 1")
    return text


def run_trial(keys: list[Key], text: str, patience_s: float) -> Iterator[tuple[Key, Outcome]]:
    """Runs scenarios on one simulator, and moves to a fresh one after a failure."""
    pending = list(keys)
    with tempfile.NamedTemporaryFile("w") as file:
        print(text, file=file, flush=True)
        while pending:
            outcome = Outcome()
            try:
                with Lab(file.name, seed=pending[0].run, patience_s=patience_s) as lab:
                    trial = Trial(lab, pending[0].contender)
                    while pending:
                        for step, figures in SCENARIOS[pending[0].scenario](trial):
                            outcome.steps[step] = figures
                        yield pending.pop(0), outcome
                        outcome = Outcome()
            except (TimeoutError, ChildProcessError, subprocess.SubprocessError) as error:
                outcome.error = " ".join(str(error).split())
                yield pending.pop(0), outcome


def measure(wishes: argparse.Namespace, texts: dict[str, str], results: Results) -> None:
    """Finishes each run for all fabrics and managers before the next."""
    for run, fabric, sequence, manager in itertools.product(range(1, wishes.runs + 1), texts,
                                                            SEQUENCES, wishes.managers):
        keys = [Key(fabric, scenario.__name__, manager, run) for scenario in sequence
                if scenario.__name__ in wishes.scenarios]
        missing = [key for key in keys if wishes.redo or key not in results.outcomes]
        start = time.monotonic()
        for key, outcome in run_trial(missing, texts[fabric], wishes.patience):
            results.add(key, outcome)
            print(f"run {run}: {fabric} {manager} {key.scenario}",
                  f"({time.monotonic() - start:.0f} s)", outcome.error, file=sys.stderr)
            start = time.monotonic()


def main() -> int:
    build = Build()
    wishes = parse_arguments(build)
    try:
        texts = {fabric: loadable_text(fabric, build)
                 for name in wishes.fabrics for fabric in SETS.get(name, [name]) if wishes.runs}
        wishes.output.mkdir(parents=True, exist_ok=True)
        results = Results(wishes.output / "results.jsonl")
    except (ValueError, OSError) as error:
        sys.exit(f"bench: {error}")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = 0
    try:
        measure(wishes, texts, results)
    except KeyboardInterrupt:
        print("interrupted; the same command carries on from here", file=sys.stderr)
        status = 130

    table = markdown(results)
    (wishes.output / "table.md").write_text(table)
    (wishes.output / "plot.svg").write_text(svg(results))
    print(table, end="")
    return status or any(outcome.error or not all(step["ok"] for step in outcome.steps.values())
                         for key, outcome in results.outcomes.items() if key.contender == "ibsmd")


if __name__ == "__main__":
    sys.exit(main())
