"""Routing on the simulator, judged from the switches' own tables."""

import signal

import pytest


@pytest.mark.parametrize("shape", ["torus:5,5,1,1", "random:24,5,2"])
def test_shortest_routes_are_made_safe_by_lanes(fabric, shape):
    lab = fabric(shape)
    sm = lab.ibsmd("-R", "dfsssp").wait_up()
    figures = lab.check()
    assert figures["ok"] and figures["needs_lanes"]
    assert figures["stretch"] < 1.05
    assert "take their SL from the SA, or" in sm.ask("status")["routing"]["reason"]


@pytest.mark.parametrize("shape", ["torus:5,5,1,1", "random:24,5,2"])
def test_default_routes_are_safe_on_any_sl(fabric, shape):
    lab = fabric(shape)
    sm = lab.ibsmd().wait_up()
    figures = lab.check()
    assert figures["ok"] and not figures["needs_lanes"]
    assert "no credit loop on any SL" in sm.ask("status")["routing"]["reason"]


def test_routes_of_opensm_are_kept_and_repaired_in_place(fabric):
    lab = fabric("ft3:8")
    opensm = lab.opensm("-R", "ftree")
    lab.wait_ok()
    opensm.stop(signal.SIGKILL)

    sm = lab.ibsmd().wait_up()
    figures = lab.check()
    assert figures["ok"] and figures["moved_entries"] == 0
    assert sm.ask("status")["routing"]["engine"] == "inherited"

    lab.unlink(lab.trunks[21])
    sm.wait_log("link down")
    assert lab.wait_ok()["moved_entries"] < 200


@pytest.mark.parametrize("engine", ["minhop", "updn", "ftree"])
def test_file_engine_loads_the_tables_of_opensm(fabric, tmp_path, engine):
    lab = fabric("ft3:6")
    opensm = lab.opensm("-R", engine)
    lab.wait_ok()
    dump = tmp_path / "tables"
    dump.write_text(lab.run("dump_fts"))
    opensm.stop(signal.SIGKILL)

    sm = lab.ibsmd("-R", "file", "-U", str(dump)).wait_up()
    assert sm.ask("status")["routing"]["engine"] == "file"
    figures = lab.check()
    assert figures["ok"] and figures["moved_entries"] == 0
