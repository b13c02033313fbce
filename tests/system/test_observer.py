"""ibsmd --observe beside OpenSM."""

import json
import re

import pytest

from lab import wait_for


def observe(lab, host=2):
    observer = lab.ibsmd("--observe", "--sweep-interval", "1s", "-p", "15", host=host)
    wait_current(observer)
    return observer


def wait_current(observer):
    observer.wait_log("observing: the master is")
    wait_for(lambda: observer.ask("status")["observer"]["current"], "the tables to be judged")


def findings(observer):
    return {row["kind"]: row for row in observer.ask("doctor")}


def test_faults_are_named_and_nothing_is_written(fabric):
    lab = fabric("ft2:4,2,3")
    lab.opensm().wait_up()
    observer = observe(lab)
    assert observer.ctl("status").stdout.startswith("OBSERVING")
    assert "IsSM" not in lab.run("smpquery", "-D", "portinfo", "0", "1", host=2)
    assert observer.ctl("audit").returncode == 0
    assert observer.ctl("counters", "poll").returncode == 0
    assert observer.ask("path", lab.names[lab.hosts[0]], lab.names[lab.hosts[-1]])["found"]
    assert observer.ctl("report").returncode == 0
    assert "not testable here" in observer.ctl("survey").stdout
    survey = (lab.dir / "ibsmd-survey.json").read_text()
    assert sum(model["count"] for model in json.loads(survey)["models"]) == len(lab.names)
    assert not re.search(r"HCA|[0-9a-f]{8}", survey)

    cable = lab.trunks[-1]
    lab.unlink(cable)
    observer.wait_log("link down")
    assert f"{lab.names[cable.node]} port {cable.port}" in findings(observer)["lost_link"]["place"]
    lab.relink(cable)
    observer.wait_log("link up")
    lab.unlink(lab.spines[-1])
    observer.wait_log("switch gone")
    lab.wait_ok()
    wait_for(lambda: not observer.ask("audit")["lost_routes"], "the repair to be seen")
    assert observer.counters()["gets"] and not observer.counters()["sets"]


def test_a_job_is_diagnosed(fabric):
    lab = fabric("ft2:4,2,3")
    lab.opensm().wait_up()
    observer = observe(lab)
    assert observer.ctl("job", "start", "7", "h[0-5]").returncode == 0
    for words in ("doctor", "--job", "7"), ("doctor", "--hosts", "h[0-5]"), ("top", "--job", "7"):
        done = observer.ctl(*words)
        assert done.returncode in (0, 1) and not done.stderr, done.stderr

    lab.unlink(lab.hosts[4])
    observer.wait_log("link down|host gone")
    assert "h4" in observer.ctl("doctor", "--job", "7").stdout
    assert "h4" not in observer.ctl("doctor", "--hosts", "h[6-8]").stdout
    assert not observer.counters()["sets"]


@pytest.mark.parametrize("engine, loops", [("minhop", True), ("nue", False)])
def test_the_audit_agrees_with_fabcheck(fabric, engine, loops):
    lab = fabric("torus:5,5,1,1")
    lab.opensm("-R", engine).wait_up()
    observer, checked = observe(lab), lab.check(traffic=True)
    audit = observer.ask("audit")
    assert bool(checked["credit_loop"]) == bool(audit["credit_loop"]) == loops
    assert ("credit_loop" in findings(observer)) == loops
    assert audit["master"]["random_bandwidth"] == pytest.approx(checked["random_bandwidth"],
                                                                abs=0.01)
    assert audit["takeover"]["routes_moved"] or not loops


def test_black_holes_while_the_master_is_away(fabric):
    lab = fabric("ft2:4,2,3")
    master = lab.opensm().wait_up()
    observer = observe(lab)
    master.stop()
    lab.unlink(lab.trunks[-1])
    observer.wait_log("black hole: .* which has no Active link")
    assert observer.ask("audit")["lost_routes"] == lab.check()["lost_host_routes"]
    assert {"black_hole", "no_master"} <= set(findings(observer))
    assert not observer.counters()["sets"]
