"""ibsmctl plan, which needs no daemon."""

import json
import subprocess

import pytest

from lab import shapes


@pytest.fixture
def plan(build):
    def run(text, *options, status=0):
        done = subprocess.run([build.ibsmctl, "plan", "-", *options], input=text, text=True,
                              capture_output=True)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout) if "--json" in options else done.stdout + done.stderr
    return run


def text(shape):
    return shapes.build(shape).text()


def oddities(result):
    return {oddity["kind"]: oddity["places"] for oddity in result["oddities"]}


def test_perfect_tree(plan):
    result = plan(text("ft3:8"), "--json")
    assert (result["fabric"]["hosts"], result["fabric"]["switch_cables"]) == (128, 256)
    assert [(level["switches"], level["oversubscription"]) for level in result["levels"]] == [
        (32, 1), (32, 1), (16, None)]
    assert "fat tree" in result["routing"]["structure"]
    assert result["traffic"]["shift_bandwidth"] > 0.95
    assert result["traffic"]["busiest_link"] == 124
    assert not result["oddities"]


@pytest.mark.parametrize("engine", ["ar_updn", "ar_ftree", "ar_minhop", "ar_torus"])
def test_adaptive_forecast(plan, engine):
    traffic = plan(text("ft3:8"), "-R", engine, "--json")["traffic"]
    assert traffic["random_bandwidth"] < 0.7 and traffic["adaptive_random_bandwidth"] == 1
    assert "with adaptive routing, random" in plan(text("ft2:4,2,6"), "-R", engine, "--fail", "s4")
    assert "no switch has a choice" in plan(text("ft2:4,1,6"), "-R", engine)


def test_for_people(plan):
    shown = plan(text("ft2:4,2,6"))
    assert "24 host ports, 6 switches, 8 cables between switches" in shown
    assert "no credit loop" in shown
    assert "3.00:1 at s" in shown


@pytest.mark.parametrize("shape", ["pair", "star:1", "star:4", "torus:4,4,1,1", "dfp:3,2,2"])
def test_other_shapes(plan, shape):
    assert plan(text(shape), "--json")["routing"]["loop_free"]
    assert "every pair routed" in plan(text(shape))


def test_odd_cabling(plan):
    odd = shapes.Fabric()
    leaves = [odd.switch(hosts=4) for _ in range(6)]
    spines = [odd.switch() for _ in range(3)]
    odd.mesh(leaves[:5], spines)
    odd.cable(leaves[5], spines[0])
    odd.cable(leaves[1], spines[1])
    odd.cable(spines[2], odd.host())
    odd.cable(spines[2], spines[2])
    odd.switch(hosts=1)
    odd.number()
    found = oddities(plan(odd.text().replace("4xHDR", "1xSDR", 1), "--json"))
    assert found == {
        "unconnected": ["h25 HCA-1", "s9"],
        "slow_cable": ["h0 HCA-1 port 1 <-> s0 port 1: 1x SDR, not 4x HDR"],
        "single_cable": ["s5 port 5 <-> s6 port 6"],
        "missing_uplinks": ["s5: 1, not 3"],
        "uneven_uplinks": ["s1: 1 to 2 cables each"],
        "loopback": ["s8 port 7 <-> s8 port 8"],
        "high_hosts": ["s8: 1 on level 2"],
    }


@pytest.mark.parametrize("place", ["s4", "s0:5", "S0 port 5", "s0[5]", "s0/5", "s0 5"])
def test_loss_that_costs_bandwidth(plan, place):
    result = plan(text("ft2:4,4,4"), "--fail", place, "--json")
    failure = result["failure"]
    assert failure["lost"] == ["s4" if place == "s4" else "s0 port 5 <-> s4 port 1"]
    assert failure["routes_moved"] and not failure["hosts_cut_off"]
    assert failure["traffic"]["shift_bandwidth"] < result["traffic"]["shift_bandwidth"]


def test_loss_that_cuts_hosts_off(plan):
    fabric = shapes.build("ft2:3,1,2")
    places = ["--fail", f"S-{fabric.switches[1].guid:016x}[3]",
              "--fail", f"{fabric.hosts[0].guid:#x}"]
    failure = plan(fabric.text(), *places, "--json", status=1)["failure"]
    assert failure["hosts_cut_off"] == ["h0 HCA-1", "h2 HCA-1", "h3 HCA-1"]
    assert "h3 HCA-1" in plan(fabric.text(), *places, status=1)


@pytest.mark.parametrize("shape, place", [("pair", "h0"), ("star:2", "s0")])
def test_loss_of_everything(plan, shape, place):
    assert "nothing of it is connected" in plan(text(shape), "--fail", place, status=1)


@pytest.mark.parametrize("options, message", [
    (["--fail", "s9"], "no node in the file goes by 's9'"),
    (["--fail", "s0:9"], "s0 has no cable at port 9"),
    (["--fail", "twin"], "2 nodes go by 'twin'"),
    (["-R", "minhop, no_fallback best"], "no routing engine is called 'best'"),
    (["--lmc", "8"], "--lmc takes 0 to 7"),
])
def test_mistakes(plan, options, message):
    twins = text("star:3").replace("h1 HCA", "twin HCA").replace("h2 HCA", "twin HCA")
    assert message in plan(twins, *options, status=2)


def test_agrees_with_the_fabric_in_each_form_of_the_real_tool(fabric, plan):
    lab = fabric("ft3:4")
    lab.ibsmd().wait_up()
    measured = lab.check(traffic=True)
    for form in ([], ["-g"], ["-p"], ["-s", "-f"]):
        traffic = plan(lab.run("ibnetdiscover", *form), "--json")["traffic"]
        assert traffic["busiest_link"] == measured["busiest_link"]
        assert traffic["shift_bandwidth"] == pytest.approx(measured["shift_bandwidth"], abs=0.01)


def test_refuses_tables_with_a_credit_loop(fabric, plan):
    lab = fabric("torus:6,1,1,2")
    lab.opensm().wait_up()
    (lab.dir / "fts").write_text(lab.run("dump_fts"))
    assert "credit loop" in plan(lab.topology.read_text(), "--tables", lab.dir / "fts", status=1)


def test_judges_the_tables_of_opensm(fabric, plan):
    lab = fabric("ft2:4,2,3")
    sm = lab.opensm("-D", "0x43").wait_up()  # 0x40 has it dump the tables
    measured = lab.check(traffic=True)
    (lab.dir / "fts").write_text(lab.run("dump_fts"))
    for dump in (lab.dir / "fts", sm.dir / "opensm-lfts.dump"):
        result = plan(lab.topology.read_text(), "--tables", dump, "--json")
        assert result["routing"]["engine"] == "file"
        assert result["traffic"]["shift_bandwidth"] == measured["shift_bandwidth"]
