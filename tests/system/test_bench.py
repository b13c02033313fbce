"""scripts/bench runs, resumes and does its sums right, on a sound lab. No time is judged."""

import os
import select
import signal
import subprocess
import sys
from xml.dom import minidom

import pytest

from compare.results import Key, Outcome, Results
from compare.table import markdown
from lab import shapes
from lab.build import ROOT
from lab.waiting import PATIENCE_S


def table_of(tmp_path, step, **runs_by_manager):
    results = Results(tmp_path / "results")
    for name, runs in runs_by_manager.items():
        for run, figures in enumerate(runs):
            results.add(Key("f", step, name, run), Outcome({step: {"ok": True, **figures}}))
    return " ".join(markdown(Results(results.path)).split())


def test_medians_ratios_and_runs(tmp_path):
    table = table_of(tmp_path, "reload",
                     ibsmd=[dict(seconds=time, gets=2, sets=3) for time in (0.02, 0.9, 0.01)],
                     opensm=[dict(seconds=3), dict(seconds=5, ok=False)])
    assert "| reload | 3, 2 | 20 ms | 5 | 4 s † (200×) | |" in table


def test_one_limit_holds_for_all_managers(tmp_path):
    table = table_of(tmp_path, "bringup",
                     ibsmd=[dict(seconds=3, gets=4000, sets=0, limit_rate=2000, bare_rate=1000)],
                     opensm=[dict(seconds=9, gets=6000, sets=0, limit_rate=4000, bare_rate=1000)])
    assert "limit, 4,000 SMPs/s | 1 | 3× | | 6× | |" in table


def test_a_run_that_never_ends_counts_as_the_slowest(tmp_path):
    table = table_of(tmp_path, "loss", ibsmd=[dict(seconds=1), dict(seconds=2), dict(ok=False)],
                     opensm=[dict(seconds=1), dict(ok=False), dict(ok=False)])
    assert "| 3 | 2 s † | | never † | |" in table


@pytest.fixture
def bench(build, tmp_path):
    def run(fabric, *options):
        return subprocess.run([ROOT / "scripts/bench", fabric, "-n", "1", "-o", tmp_path, *options],
                              capture_output=True, text=True,
                              env=os.environ | {"IBSMD_BUILD": str(build.dir)})
    return run


def test_runs_a_file_and_resumes(bench, tmp_path):
    file = tmp_path / "fast.topo"
    file.write_text(shapes.build("ft3:4").text().replace("HDR", "NDR"), newline="\r\n")
    assert "ibsmd bringup" in bench(file, "-s", "bringup", "-m", "ibsmd").stderr
    second = bench(file, "-s", "bringup,reload", "-m", "ibsmd,opensm-tuned")
    assert "ibsmd reload" in second.stderr and "ibsmd bringup" not in second.stderr
    assert "fast.topo, 16 hosts" in second.stdout and "failed" not in second.stdout
    assert minidom.parse(str(tmp_path / "plot.svg")).getElementsByTagName("circle")


@pytest.mark.parametrize("fabric, cause", [
    ("star:1", "two hosts"), ("ft3:4@200", "percentage"), ("ft4", "neither a file nor a shape"),
    (ROOT / "LICENSE", "no nodes found"),
])
def test_refuses_what_it_cannot_run(bench, fabric, cause):
    done = bench(fabric)
    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr


def test_a_killed_lab_leaves_no_process(build, tmp_path):
    script = ("import lab; it = lab.Lab('star:2'); sm = it.ibsmd().wait_up();"
              "print(it.simulator.pid, sm.process.pid, flush=True); input()")
    env = os.environ | {"IBSMD_BUILD": str(build.dir), "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-Bc", script], cwd=ROOT / "tests/system", env=env,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        simulator, manager = (os.pidfd_open(int(pid)) for pid in owner.stdout.readline().split())
        owner.kill()
    for process in simulator, manager:
        assert select.select([process], [], [], PATIENCE_S)[0]
        os.close(process)


def test_a_manager_that_follows_a_killed_one_is_seen_by_others(fabric):
    lab = fabric("star:3")
    lab.opensm("-p", "10").wait_up().stop(signal.SIGKILL)
    lab.opensm("-p", "10").wait_up()
    assert "STANDBY" in lab.opensm("-p", "5", host=-1).wait_log("Entering (STANDBY|MASTER)")
