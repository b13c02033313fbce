"""Job-aware routes from the command line, from a plan, and from Slurm's scripts."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from lab import shapes
from lab.waiting import wait_for

CROWDED = "h0,h4,h1,h8,h2,h12,h3,h5,h9,h13"
SCRIPTS = Path(__file__).parents[2] / "etc/slurm"


def test_a_start_moves_routes_and_an_end_none(fabric):
    lab = fabric("ft2:4,4,4")
    sm = lab.ibsmd().wait_up()
    lab.check()
    said = sm.ctl("job", "start", "7", CROWDED + ",gpu[1-2]")
    assert said.returncode == 0
    assert "warning: no adapter is named after gpu1, gpu2" in said.stdout
    figures = lab.check()
    assert figures["ok"] and figures["moved_entries"] > 0
    assert sm.ctl("jobs").stdout.splitlines()[1].split()[:2] == ["7", "10"]
    assert sm.ask("jobs")[0]["ring_bandwidth"] == 1
    assert sm.ctl("job", "end", "7").returncode == 0
    assert lab.check()["moved_entries"] == 0
    assert "No jobs" in sm.ctl("jobs").stdout


@pytest.fixture
def plan_jobs(build, tmp_path):
    def run(text, *options):
        (tmp_path / "jobs").write_bytes(text.encode())
        return subprocess.run([build.ibsmctl, "plan", "-", "--jobs", tmp_path / "jobs", *options],
                              input=shapes.build("ft2:4,4,4").text(), text=True,
                              capture_output=True)
    return run


@pytest.mark.parametrize("text", [
    f"{CROWDED}\nh[6-7]\n",
    f"\ufeff41\t{CROWDED.upper()}\r\n\r\n42 h[6-7] # short\r\n",
    CROWDED.replace(",", " ") + "\nh6 h7",
])
def test_a_plan_forecasts_the_gain(plan_jobs, text):
    jobs = json.loads(plan_jobs(text, "--json").stdout)["jobs"]
    assert (jobs["count"], jobs["warnings"]) == (2, [])
    assert jobs["before"]["ring_bandwidth"] < 0.7 and jobs["after"]["ring_bandwidth"] == 1
    assert "100.0%" in plan_jobs(text).stdout.split("When all jobs run")[1]


def test_a_plan_names_the_bad_line(plan_jobs):
    assert "jobs:2: no adapter is named after gpu1" in plan_jobs("h[0-5]\nh6,gpu1\n").stdout
    for text, cause in ("h0\nh[1-\n", "jobs:2: "), ("gpu[1-9]\n", "names no host"):
        refusal = plan_jobs(text)
        assert refusal.returncode == 2 and cause in refusal.stderr


def test_slurms_scripts_never_wait_or_fail(fabric, build, tmp_path):
    sm = fabric("ft2:4,4,4").ibsmd().wait_up()
    folder = shutil.copytree(SCRIPTS, tmp_path / "slurm")
    (folder / "ibsmd.conf").write_text(
        f"IBSMCTL=('{build.ibsmctl}' --socket '{sm.dir}/console.sock')\nlogger() {{ :; }}\n")

    def run(script):
        subprocess.run([folder / script], check=True, capture_output=True, timeout=20,
                       env={"SLURM_JOB_ID": "41", "SLURM_JOB_NODELIST": "h[0-9]"})

    sm.send(signal.SIGSTOP)
    run("ibsmd-prolog")
    sm.send(signal.SIGCONT)
    wait_for(lambda: [(job["job"], job["hosts"]) for job in sm.ask("jobs")] == [("41", 10)])
    run("ibsmd-epilog")
    wait_for(lambda: not sm.ask("jobs"))
    sm.stop()
    run("ibsmd-prolog")
