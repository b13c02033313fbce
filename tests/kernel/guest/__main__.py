"""Runs the scenario that /run/job/job.json names, and leaves its result and logs beside it."""

import json
import os
import signal
import traceback

from . import fabric
from .files import JOB, LOGS, read, write
from .job import Job, Result
from .lab import Failed, Lab, Skipped
from .scenarios import SCENARIOS


def install(programs: dict[str, str]) -> None:
    """Makes the tools all that is on the PATH, so that no search goes to the host's disk."""
    os.environ["PATH"] = "/run/bin"
    os.mkdir("/run/bin")
    for name, path in programs.items():
        os.symlink(path, f"/run/bin/{name}")


def finish(lab: Lab) -> None:
    """What must hold at the end of every scenario."""
    fabric.mark("the end")
    lab.figures["totals"] = fabric.tallies()
    lab.check("no packet goes round in a loop", "drop_loop" not in lab.figures["totals"])
    running = [manager for manager in lab.managers if manager.alive()]
    for manager in running:
        manager.signal(signal.SIGCONT)
        manager.signal(signal.SIGTERM)
    lab.expect("SIGTERM ends the managers", lambda: not any(m.alive() for m in running), 30)
    statuses = [manager.process.poll() for manager in lab.managers if manager.is_ibsmd]
    lab.check("no ibsmd crashed", not {-signal.SIGSEGV, -signal.SIGABRT} & set(statuses), statuses)


def main() -> None:
    os.mkdir(LOGS)
    job: Job = json.loads(read(f"{JOB}/job.json"))
    install(job["programs"])
    lab, skipped = Lab(job), ""
    try:
        SCENARIOS[job["scenario"]].run(lab)
    except Failed:
        pass
    except Skipped as reason:
        skipped = str(reason)
    except Exception:
        lab.failed.append(traceback.format_exc())
    finish(lab)
    write(f"{JOB}/trace.log", fabric.trace())
    for name in os.listdir(LOGS):
        write(f"{JOB}/{name}", read(f"{LOGS}/{name}"))
    result = Result(failed=lab.failed, skipped=skipped, figures=lab.figures)
    write(f"{JOB}/result.json", json.dumps(result))


main()
