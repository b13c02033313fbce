"""Ties, keys and the allow-list beside a real OpenSM, and a start with an outdated file."""

import re
import signal

import pytest

from lab import wait_for
from test_failover import SHAPE, opensm, state_of, wait_in_charge, wait_state


def port_guid(lab, host):
    info = lab.run("smpquery", "-D", "nodeinfo", "0", host=host)
    return int(re.search(r"^PortGuid:\.+(\w+)", info, re.M)[1], 16)


def lower_and_higher(lab):
    """Two hosts on different leaves, by port GUID."""
    return sorted((lab.hosts[0], lab.hosts[-1]), key=lambda host: port_guid(lab, host))


def wait_polls(theirs, count=4):
    """A standby OpenSM sends one Get for each poll of its master."""
    before = theirs.counters()["gets"]
    wait_for(lambda: theirs.counters()["gets"] >= before + count, "OpenSM's polls")


def test_a_tie_keeps_the_subnet_from_a_new_opensm_until_a_handover(fabric):
    lab = fabric(SHAPE)
    lower, higher = lower_and_higher(lab)
    ours = lab.ibsmd(host=higher).wait_up()
    theirs = opensm(lab, 0, lower)
    wait_state(lab, theirs, "STANDBY")
    wait_polls(theirs)
    assert (state_of(lab, theirs), state_of(lab, ours)) == ("STANDBY", "MASTER")
    assert theirs.counters()["lft_sets"] == 0
    assert "handed over" not in ours.log()

    assert ours.ctl("handover").returncode == 0
    wait_in_charge(lab, theirs.wait_up())
    assert (state_of(lab, theirs), state_of(lab, ours)) == ("MASTER", "STANDBY")


def test_a_tie_keeps_the_subnet_from_an_opensm_that_arrives_as_master(fabric):
    lab = fabric(SHAPE)
    lower, higher = lower_and_higher(lab)
    leaf = next(cable.peer for cable in lab.cables if cable.node == lower)
    uplinks = [cable for cable in lab.trunks if cable.node == leaf]
    for cable in uplinks:
        lab.unlink(cable)
    ours = lab.ibsmd(host=higher).wait_up()
    theirs = opensm(lab, 0, lower).wait_up()
    for cable in uplinks:
        lab.relink(cable)
    theirs.wait_log("Entering STANDBY state")
    wait_in_charge(lab, ours)
    assert "handed over to" not in ours.log()
    wait_polls(theirs)
    assert (state_of(lab, theirs), state_of(lab, ours)) == ("STANDBY", "MASTER")


@pytest.mark.parametrize("their_key", ["1", "0x77"])
def test_an_opensm_that_is_left_out_does_not_become_a_second_master(fabric, their_key):
    lab = fabric(SHAPE)
    config = lab.dir / "ibsmd.yaml"
    config.write_text(f"sm_key: 0x77\nallowed_managers: [{port_guid(lab, 0):#x}]\n")
    ours = lab.ibsmd("-F", str(config)).wait_up()
    theirs = lab.opensm("-p", "15", "-k", their_key, host=-1)
    ours.wait_log("not among the allowed_managers")
    wait_for(lambda: state_of(lab, theirs) in ("STANDBY", "NOTACT"), "OpenSM to give way")
    assert (state_of(lab, ours), theirs.counters()["lft_sets"]) == ("MASTER", 0)


def start_under_an_m_key(lab, level):
    config = lab.dir / "keys.conf"
    config.write_text(f"m_key 0x5ec4e7\nm_key_protection_level {level}\nsm_key 0x77\n"
                      "sweep_interval 1\nsminfo_polling_timeout 1000\n")
    return lab.ibsmd("-F", str(config), "-p", "5").wait_up(), config


@pytest.mark.parametrize("level", [1, 2])
def test_sminfo_follows_the_protection_level(fabric, level):
    lab = fabric(SHAPE)
    start_under_an_m_key(lab, level)
    assert ("SMINFO_MASTER" in lab.attempt("sminfo").stdout) == (level == 1)
    assert "SMINFO_MASTER" in lab.run("sminfo", "-y", "0x5ec4e7")


def test_the_subnet_goes_to_opensm_and_back_under_an_m_key(fabric):
    # Not at level 2: ibsim keeps no M_Key, so OpenSM may ask without one, and a request that we
    # drop never times out there.
    lab = fabric(SHAPE)
    ours, config = start_under_an_m_key(lab, 1)
    lab.start(["opensm", "-F", str(config), "-d", "2", "-p", "10"], -1).wait_up()
    ours.wait_log("standing by")
    assert ours.ctl("priority", "12").returncode == 0
    ours.wait_log("master: .* handed over")
    ours.wait_log("SUBNET UP", count=2)
    assert "is master too" not in ours.log()


def test_a_file_that_was_edited_before_an_eviction_is_outdated(fabric):
    lab = fabric(SHAPE)
    staying, evicted, added = (f"{port_guid(lab, host):#x}=full" for host in (3, 4, 5))
    own, other = lab.dir / "own.conf", lab.dir / "other.conf"
    for path in own, other:
        path.write_text(f"red=0x11: {staying}, {evicted};\n")
    master = lab.ibsmd("-P", str(other), "-p", "9", host=-1).wait_up()
    standby = lab.ibsmd("-P", str(own))
    master.wait_log("is in step")
    own.write_text(f"red=0x11: {staying}, {evicted}, {added};\n")
    other.write_text(f"red=0x11: {staying};\n")
    assert master.ctl("reload").returncode == 0
    standby.wait_log("give other partitions")
    master.stop(signal.SIGKILL)
    standby.wait_up().stop()

    def is_readmitted():
        return "0x8011" in lab.run("smpquery", "-D", "pkeys", "0", host=4)

    again = lab.ibsmd("-P", str(own)).wait_up()
    assert not is_readmitted()
    assert "more access than was last in force" in again.log()
    assert "differ from the policy in force" in again.ctl("doctor").stdout
    again.stop()
    own.write_text(f"red=0x11: {evicted};\n")
    lab.ibsmd("-P", str(own)).wait_up()
    assert is_readmitted()
