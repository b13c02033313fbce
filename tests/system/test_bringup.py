"""A fresh fabric comes up whole, whatever its shape, and says so only when it is true."""

import re

import pytest

from lab import shapes


@pytest.mark.parametrize("shape, cut", [
    ("pair", 0), ("star:10", 0), ("star:254", 0), ("ft2:8,4,8,2", 0), ("ft3:8", 5),
    ("dfp:4,3,2", 0), ("torus:6,1,1,2", 0), ("torus:4,4,3,1", 0), ("random:24,5,2", 0),
])
def test_comes_up(fabric, shape, cut):
    lab = fabric(shape, cut=cut)
    sm = lab.ibsmd().wait_up()
    figures = lab.check()
    assert figures["ok"], figures
    assert (figures["hosts"], figures["switches"]) == (len(lab.hosts), len(lab.switches))
    assert figures["lost_switch_routes"] == 0
    assert sm.counters()["link_resets"] == 0
    assert not re.search(r" (error|warning): (?!the event loop)", sm.log())


def lids_by_name(lab):
    listing = lab.run("ibnetdiscover", "-p")
    return {name: int(lid) for lid, name in re.findall(r"^\w\w +(\d+) .*?'([^']*)'", listing, re.M)}


def test_lmc_gives_each_host_an_aligned_range(fabric):
    lab = fabric("ft2:4,4,2")
    lab.ibsmd("-l", "2").wait_up()
    assert lab.check()["ok"]
    assert all(lid % 4 == 0 for name, lid in lids_by_name(lab).items() if name.startswith("h"))
    assert re.search(r"^LMC:\.+2$", lab.run("smpquery", "-D", "portinfo", "0", "1"), re.M)


def test_keeps_valid_lids_and_replaces_a_clash(fabric):
    lab = fabric("star:4")
    for host, lid in zip(lab.hosts, (700, 41, 300, 300)):
        lab.console(f'Baselid "{host}"[1] {lid}')
    lab.ibsmd().wait_up()
    assert lab.check()["ok"]
    lids = lids_by_name(lab)
    assert (lids["h0 HCA-1"], lids["h1 HCA-1"]) == (700, 41)
    assert 300 in (lids["h2 HCA-1"], lids["h3 HCA-1"])


def test_runs_on_a_switch(fabric):
    lab = fabric("ft2:2,2,2")
    lab.ibsmd(host=lab.switches[0]).wait_up()
    figures = lab.check()
    assert figures["ok"]
    assert figures["sm_lid"] == lids_by_name(lab)["s0"]


def test_adapter_with_two_ports_and_loopback_cable(fabric):
    odd = shapes.Fabric()
    left, right = odd.switch(hosts=2), odd.switch(hosts=2)
    odd.cable(left, right)
    odd.cable(right, odd.hosts[0])
    odd.cable(left, left)
    odd.number()
    lab = fabric(odd)
    lab.ibsmd(host=2).wait_up()
    figures = lab.check()
    assert figures["ok"], figures
    assert figures["hosts"] == 5


def test_silent_node_is_named_and_the_rest_comes_up(fabric):
    lab = fabric("ft2:2,2,3")
    lab.console(f'Error "{lab.hosts[5]}" 100')
    sm = lab.ibsmd("-s", "1")
    sm.wait_log(r"s1 port 3")
    lab.wait_ok(hosts=5)
    assert "SUBNET UP" not in sm.log()

    lab.console(f'Error "{lab.hosts[5]}" 0')
    sm.wait_up()
    assert lab.wait_ok(hosts=6)["moved_lids"] == 0


def test_duplicate_guid_is_named_and_the_rest_comes_up(fabric):
    twins = shapes.build("ft2:2,2,3")
    lab = fabric(twins)
    lab.console(f'Guid "{lab.hosts[5]}" {twins.hosts[2].guid:#x}')
    lab.console(f'Guid "{lab.hosts[5]}"[1] {twins.hosts[2].guid + 1:#x}')
    sm = lab.ibsmd()
    assert "s1 port 3" in sm.wait_log(r"(?i)duplicate")
    assert "SUBNET UP" not in sm.log()

    lab.unlink(lab.hosts[5])
    lab.wait_ok(hosts=5)
    sm.wait_up()


def test_waits_for_its_own_link(fabric):
    lab = fabric("star:3")
    lab.unlink(lab.hosts[0])
    sm = lab.ibsmd()
    sm.wait_log(r"(?i)\bdown\b|no link")
    assert "SUBNET UP" not in sm.log()
    lab.relink(lab.hosts[0])
    sm.wait_up()
    assert lab.check()["ok"]


def test_the_judge_finds_faults(fabric):
    """OpenSM's default engine leaves a credit loop on a ring."""
    lab = fabric("torus:6,1,1,2")
    blank = lab.check()
    assert blank["inactive_ports"] and blank["bad_lids"]

    sm = lab.opensm().wait_up()
    assert lab.check()["credit_loop"]
    sm.stop()
    lab.unlink(lab.trunks[0])
    assert lab.check()["lost_host_routes"]


def test_the_judge_credits_lanes_to_opensm_too(fabric):
    lab = fabric("torus:6,1,1,2")
    lab.opensm("-R", "dfsssp", "-Q").wait_up()
    figures = lab.check()
    assert figures["ok"] and figures["needs_lanes"], figures
