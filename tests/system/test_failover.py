"""Failover and restart with real processes, and the election against real OpenSM."""

import re
import signal

import pytest

from lab import BROADCAST_MLID, wait_for

SHAPE = "ft2:4,2,3"
QUICK_OPENSM = "sminfo_polling_timeout 1000\npolling_retry_number 3\nsweep_interval 1\n"


def state_of(lab, sm):
    """What the standard SMInfo of a manager's port says."""
    lid = re.search(r"^Lid:\.+(\d+)", lab.run("smpquery", "-D", "portinfo", "0", host=sm.host),
                    re.M)[1]
    found = re.search(r"SMINFO_(\w+)", lab.attempt("sminfo", lid).stdout)
    return found and found[1]


def wait_state(lab, sm, state):
    wait_for(lambda: state_of(lab, sm) == state, f"{lab.names[sm.host]} to be {state}")


def wait_in_charge(lab, sm):
    """Returns the verdict on the fabric, once every port points at this manager."""
    def points_at_it():
        info = lab.run("smpquery", "-D", "portinfo", "0", host=sm.host)
        return len(set(re.findall(r"^(?:SM)?Lid:\.+(\d+)", info, re.M))) == 1

    wait_for(points_at_it, f"the ports to point at {lab.names[sm.host]}")
    return lab.wait_ok()


def join_all(lab):
    lab.wait_ok()
    assert lab.load("join")["failed"] == 0
    lab.wait_ok(mlid=BROADCAST_MLID, multicast_reached=len(lab.hosts))


def assert_unnoticed(lab, sm, mark=None):
    assert wait_in_charge(lab, sm)["moved_lids"] == 0
    assert lab.broadcast_members() == len(lab.hosts)
    assert lab.check(mlid=BROADCAST_MLID)["multicast_reached"] == len(lab.hosts)
    spent = sm.since(mark) if mark else sm.counters()
    assert (spent["lft_sets"], spent["reregisters"], spent["link_resets"]) == (0, 0, 0)


def start_pair(fabric):
    lab = fabric(SHAPE)
    master = lab.ibsmd("-p", "10").wait_up()
    standby = lab.ibsmd("-p", "5", host=-1)
    master.wait_log("is in step")
    join_all(lab)
    wait_for(lambda: standby.ask("sms")[0]["replica"] == "in-step", "the standby's proof")
    assert standby.counters()["sets"] == 0
    return lab, master, standby


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_standby_takes_over_unnoticed(fabric, how):
    lab, master, standby = start_pair(fabric)
    master.stop(how)
    standby.wait_up()
    assert_unnoticed(lab, standby)


def test_frozen_master_is_replaced_and_gives_way_when_it_wakes(fabric):
    lab, master, standby = start_pair(fabric)
    mark = master.mark()
    master.send(signal.SIGSTOP)
    standby.wait_up()
    assert_unnoticed(lab, standby)

    master.send(signal.SIGCONT)
    master.wait_log("no longer master")
    master.wait_log("SUBNET UP", count=2)  # it is the better, and gets the subnet back
    assert_unnoticed(lab, master, mark)
    assert (state_of(lab, master), state_of(lab, standby)) == ("MASTER", "STANDBY")


def test_handover_and_priority_from_the_console(fabric):
    lab, master, standby = start_pair(fabric)
    assert master.ctl("handover").returncode == 0
    standby.wait_up()
    assert_unnoticed(lab, standby)

    mark = master.mark()
    assert master.ctl("priority", "11").returncode == 0
    master.wait_log("SUBNET UP", count=2)
    assert_unnoticed(lab, master, mark)


def test_restart_after_a_kill_goes_unnoticed(fabric):
    lab = fabric(SHAPE)
    sm = lab.ibsmd().wait_up()
    lab.wait_ok()
    assert lab.load("join")["failed"] == 0
    sm.stop(signal.SIGKILL)  # right after the last acknowledgement
    sm = lab.ibsmd().wait_up()
    lab.wait_ok(mlid=BROADCAST_MLID, multicast_reached=len(lab.hosts))
    assert_unnoticed(lab, sm)


def test_a_restart_sends_no_set_though_ibsim_shows_other_values_than_it_took(fabric):
    lab = fabric(SHAPE)
    sm = lab.ibsmd().wait_up()
    join_all(lab)
    sm.stop()
    sm = lab.ibsmd().wait_up()
    sm.wait_log("have been read back")
    assert sm.counters()["sets"] == 0


def test_restart_with_a_damaged_store_keeps_lids_and_asks_hosts_to_register(fabric):
    lab = fabric(SHAPE)
    sm = lab.ibsmd().wait_up()
    join_all(lab)
    sm.stop()
    store, = sm.dir.glob("state-*.db")
    store.write_bytes(store.read_bytes()[:5000])

    sm = lab.ibsmd().wait_up()
    assert "set aside" in sm.log()
    assert lab.wait_ok()["moved_lids"] == 0
    assert sm.counters()["reregisters"] >= len(lab.hosts)
    assert sm.counters()["lft_sets"] == 0


def opensm(lab, priority, host):
    config = lab.dir / "opensm.conf"
    config.write_text(QUICK_OPENSM)
    return lab.start(["opensm", "-F", str(config), "-d", "2", "-p", str(priority)], host)


def assert_adopted(lab, sm):
    assert wait_in_charge(lab, sm)["moved_lids"] == 0
    wait_for(lambda: sm.counters()["reregisters"] >= len(lab.hosts), "hosts to be asked")
    assert sm.counters()["link_resets"] == 0


def test_we_stand_by_opensm_and_take_over(fabric):
    lab = fabric(SHAPE)
    theirs = opensm(lab, 10, 0).wait_up()
    lab.wait_ok()
    ours = lab.ibsmd("-p", "5", host=-1)
    ours.wait_log(f"standing by: the master is {lab.names[theirs.host]}")
    assert (state_of(lab, theirs), state_of(lab, ours)) == ("MASTER", "STANDBY")
    assert ours.counters()["sets"] == 0

    theirs.stop(signal.SIGKILL)
    assert_adopted(lab, ours.wait_up())


def test_opensm_stands_by_and_takes_over(fabric):
    lab = fabric(SHAPE)
    ours = lab.ibsmd("-p", "10").wait_up()
    lab.wait_ok()
    theirs = opensm(lab, 5, -1)
    wait_state(lab, theirs, "STANDBY")
    ours.wait_log(f"unknown manager.*{lab.names[theirs.host]}")
    assert theirs.counters()["lft_sets"] == 0

    ours.stop(signal.SIGKILL)
    assert wait_in_charge(lab, theirs.wait_up())["moved_lids"] == 0


def test_handover_to_opensm_and_back(fabric):
    lab = fabric(SHAPE)
    ours = lab.ibsmd("-p", "5").wait_up()
    lab.wait_ok()
    theirs = opensm(lab, 10, -1).wait_up()
    assert wait_in_charge(lab, theirs)["moved_lids"] == 0
    assert (state_of(lab, theirs), state_of(lab, ours)) == ("MASTER", "STANDBY")

    assert ours.ctl("priority", "12").returncode == 0
    ours.wait_log("SUBNET UP", count=2)
    assert_adopted(lab, ours)
    assert (state_of(lab, theirs), state_of(lab, ours)) == ("STANDBY", "MASTER")

    assert ours.stop() == 0
    assert "handed over to" in ours.log().split("SUBNET UP")[-1]
    # OpenSM's sweep is not awaited: an SMP that reaches a process as it exits never times out on
    # ibsim, and OpenSM would wait for it for ever.
    wait_state(lab, theirs, "MASTER")


def test_opensm_hands_over_to_a_better_newcomer(fabric):
    lab = fabric(SHAPE)
    theirs = opensm(lab, 5, 0).wait_up()
    lab.wait_ok()
    ours = lab.ibsmd("-p", "10", host=-1).wait_up()
    assert_adopted(lab, ours)
    assert (state_of(lab, theirs), state_of(lab, ours)) == ("STANDBY", "MASTER")


def test_lids_of_absent_hosts_come_from_opensms_guid2lid(fabric):
    lab = fabric(SHAPE)
    theirs = opensm(lab, 0, 0).wait_up()
    lab.wait_ok()

    def lid_of_last_host():
        info = lab.run("smpquery", "-D", "portinfo", "0", host=-1)
        return re.search(r"^Lid:\.+(\d+)", info, re.M)[1]

    before = lid_of_last_host()
    theirs.stop()
    for host in (lab.hosts[-2], lab.hosts[-1]):
        lab.console(f'Clear "{host}"')
    ours = lab.ibsmd().wait_up()
    assert "imported the LIDs" in ours.log()
    lab.relink(lab.hosts[-1])
    lab.wait_ok(hosts=len(lab.hosts) - 1)
    assert lid_of_last_host() == before
