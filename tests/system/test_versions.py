"""Beside the last release, 0.2.0: its store, and its daemon as master and as standby.

The tests that run its daemon need $IBSMD_RELEASE_BUILD, a build folder of that release.
"""

import os
import shutil
import signal
from pathlib import Path

import pytest

from lab import BROADCAST_MLID, Build, wait_for
from lab.api import Client, start_with_api
from test_failover import SHAPE, join_all, wait_in_charge
from test_policy import key_sets, keys, port_guids, tables

RELEASED_STATE = Path(__file__).parent / "state-0.2.0"
SETTINGS = """\
qos:
  sl2vl: [0, 1, 2]
  rules: [{pkey: 0x10, sl: 2}]
"""
MANY_TENANTS = 600  # so many that each partition has a record of its own


@pytest.fixture
def release():
    if not os.environ.get("IBSMD_RELEASE_BUILD"):
        pytest.skip("IBSMD_RELEASE_BUILD is not set")
    return Build(os.environ["IBSMD_RELEASE_BUILD"])


def write_config(lab, red, others=0, settings=""):
    """The hosts in `red` share a partition. The other partitions have no member on the fabric."""
    guids = port_guids(lab)
    path = lab.dir / "ibsmd.yaml"
    path.write_text("\n".join([
        settings + "partitions:",
        "- {name: Default, ipoib: true, members: {all: limited, %s: full}}" % guids[1],
        "- {name: red, pkey: 0x10, membership: full, members: [%s]}"
        % ", ".join(guids[host] for host in red),
        *(f"- {{name: t{i}, pkey: {0x100 + i}, members: [{i + 1}]}}" for i in range(others))]))
    return str(path)


def start(lab, build, host, priority, config=os.devnull):
    return lab.start([build.ibsmd, "-F", config, "-p", str(priority)], host)


def fill_state(lab, build):
    sm = start(lab, build, 0, 0, write_config(lab, [1, 2], settings=SETTINGS)).wait_up()
    join_all(lab)
    assert lab.load("service")["failed"] == 0
    assert sm.ctl("drain", lab.names[lab.spines[0]]).returncode == 0
    return sm


def test_a_store_of_the_release_opens_whole(fabric):
    """state-0.2.0 has the files that fill_state() left with 0.2.0, after a clean stop."""
    lab = fabric(SHAPE)
    folder = lab.dir / f"sm-{lab.host_id(0)}"
    for _ in range(2):  # the first start sets the blank fabric up; the second finds it running
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(RELEASED_STATE, folder)
        sm = lab.ibsmd().wait_up()
        lab.wait_ok()
        if len(lab.managers) == 1:
            sm.stop()

    assert [keys(lab, host) for host in (1, 2, 3)] == ["0xffff 0x8010", "0x7fff 0x8010", "0x7fff"]
    path = sm.ask("path", *port_guids(lab)[1:3], "--pkey", "0x10")
    assert (path["found"], path["sl"]) == (True, 2)
    assert "sl2vl: [0, 1, 2, 0" in sm.ask("config", "show")["yaml"]
    assert len(sm.ask("members", hex(BROADCAST_MLID))) == len(lab.hosts)
    assert [service["name"] for service in sm.ask("services")] == ["lab"]
    spine = lab.names[lab.spines[0]]
    assert f"{spine} is drained" in [finding["problem"] for finding in sm.ask("doctor")]
    assert {cable["pairs"] for cable in sm.ask("balance", spine)} == {0}
    starts = [event["number"] for event in sm.ask("events", "--event", "started")]
    assert len(starts) == 2 and starts[0] == 1
    assert any(event["number"] < starts[1] and spine in event["text"] for event in sm.ask("events"))


def list_partitions(sm):
    """In the fields that both versions have."""
    shared = ("partition", "pkey", "sl", "groups", "classes", "named", "absent")
    return [[row[key] for key in shared]
            for row in sm.ask("partitions")]


def fail_over(lab, master, standby):
    """Returns once the standby is master, with no P_Key changed and no host asked to register."""
    master.wait_log("is in step")
    wait_for(lambda: standby.ask("sms")[0]["replica"] == "in-step", "the standby's proof")
    before = tables(lab)[1:-1]  # a master's own port is a full member of the default partition
    partitions = list_partitions(master)
    master.stop(signal.SIGKILL)
    standby.wait_up()
    assert wait_in_charge(lab, standby)["moved_lids"] == 0
    assert list_partitions(standby) == partitions
    wait_for(lambda: tables(lab)[1:-1] == before, "the P_Key tables to be as before", 10)
    assert len(standby.ask("members", hex(BROADCAST_MLID))) == len(lab.hosts)
    assert standby.counters()["reregisters"] == 0


@pytest.mark.parametrize("others", [0, MANY_TENANTS])
@pytest.mark.parametrize("ours_first", [True, False])
def test_partitions_pass_to_the_other_version_and_back(fabric, release, ours_first, others):
    lab = fabric(SHAPE)
    first, second = (lab.build, release) if ours_first else (release, lab.build)
    master = start(lab, first, 0, 10, write_config(lab, [1, 2], others, SETTINGS)).wait_up()
    join_all(lab)
    config = write_config(lab, [1, 3], others, SETTINGS)
    standby = start(lab, second, -1, 5, config)
    master.wait_log("is in step")
    assert master.ctl("reload").returncode == 0
    fail_over(lab, master, standby)

    write_config(lab, [1, 4], others, SETTINGS)  # what the first has stored is then stale
    assert standby.ctl("reload").returncode == 0
    fail_over(lab, standby, start(lab, first, 0, 0))
    assert ["0x8010" in keys(lab, host) for host in range(1, 5)] == [True, False, False, True]


@pytest.mark.parametrize("ours_first", [True, False])
@pytest.mark.parametrize("settings", ["", "max_lanes: 1\n"])
def test_equal_files_are_not_said_to_differ(fabric, release, ours_first, settings):
    lab = fabric(SHAPE)
    first, second = (lab.build, release) if ours_first else (release, lab.build)
    config = write_config(lab, [1, 2], MANY_TENANTS, settings)
    master = start(lab, first, 0, 10, config).wait_up()
    standby = start(lab, second, -1, 5, config)
    wait_for(lambda: standby.log() and "is in step" in master.log()
             and standby.ask("sms")[0]["replica"] == "in-step", "the standby's proof")
    assert not any(manager["config_differs"] for manager in master.ask("sms"))
    assert "other partitions" not in master.log()
    if settings or not ours_first:  # 0.2.0 has another default for max_lanes
        assert "other partitions" not in standby.log()


@pytest.mark.parametrize("others, expected", [(0, "0x7fff 0x8010"), (MANY_TENANTS, "0x7fff")])
def test_the_release_opens_nothing_on_our_store(fabric, release, others, expected):
    lab = fabric(SHAPE)
    start(lab, lab.build, 0, 0, write_config(lab, [1, 2], others)).wait_up().stop()
    start(lab, release, 0, 0).wait_up()
    assert (keys(lab, 2), keys(lab, 3)) == (expected, "0x7fff")


def test_the_release_opens_nothing_for_tenants_and_keeps_them(fabric, release):
    lab = fabric(SHAPE)
    config = write_config(lab, [1, 2])
    master = start(lab, lab.build, 0, 10, config).wait_up()
    master.ask("partition", "create", "blue", "h3", "h4", "--pkey", "0x20", "--index0", "--ipoib")
    standby = start(lab, release, -1, 5)  # whose own files open everything
    master.wait_log("is in step")
    master.ask("partition", "remove", "blue", "h4")
    wait_for(lambda: standby.ask("sms")[0]["replica"] == "in-step", "the standby's proof")
    before = key_sets(tables(lab)[1:-1])
    master.stop(signal.SIGKILL)
    standby.wait_up()
    wait_for(lambda: "0x8020" not in keys(lab, 3), "the tenant to be closed")
    assert key_sets(tables(lab)[1:-1]) == [held - {"0x8020"} for held in before]

    start(lab, lab.build, 0, 10, config).wait_up()
    assert key_sets(tables(lab)[1:-1]) == before


def test_the_api_of_a_standby_whose_master_is_the_release(fabric, release):
    lab = fabric("star:3")
    master = start(lab, release, 0, 9).wait_up()
    standby, port = start_with_api(lab, host=2)
    master.wait_log("is in step")

    status, reply = Client(port).request("GET", "/ibsmd/v1/status")
    assert status == 503 and "older ibsmd" in reply["error"]
    wait_for(lambda: standby.ask("sms")[0]["replica"] == "in-step", "the standby's proof")
    assert master.log().count("is in step") == 1 and master.stop() == 0


def test_the_release_is_not_handed_ports_with_keys_of_their_own(fabric, release):
    lab = fabric(SHAPE)
    config = lab.dir / "keys.yaml"
    config.write_text(f"m_key_per_port: true\nm_key_secrets: {'5e' * 16}\n")
    master = start(lab, lab.build, 0, 0, str(config)).wait_up()
    standby = start(lab, release, -1, 10)
    master.wait_log("is in step")
    assert "standby_lacks_secret" in [finding["kind"] for finding in master.ask("doctor")]
    assert "m_key_secrets" in master.ctl("handover", lab.names[lab.hosts[-1]]).stderr
    assert standby.ask("sms")[0]["state"] == "standby"


def test_the_release_reads_a_policy_with_routers_and_congestion_control(fabric, release):
    lab = fabric(SHAPE)
    settings = "prefix_routes: any any\ncongestion_control: {adapters: {table: '0:0, 1:2'}}\n"
    master = start(lab, lab.build, 0, 10, write_config(lab, [1, 2], settings=settings)).wait_up()
    join_all(lab)
    fail_over(lab, master, start(lab, release, -1, 5))


@pytest.mark.parametrize("other", ["release", "opensm"])
def test_routes_are_static_beside_a_standby_without_adaptive_routing(fabric, request, other):
    program = request.getfixturevalue("release").ibsmd if other == "release" else "opensm"
    lab = fabric("ft2:4,2,3")
    config = lab.dir / "ibsmd.yaml"
    config.write_text("adaptive_routing: true\npriority: 9\n")
    master = lab.ibsmd("--config", str(config)).wait_up()
    standby = lab.start([program, "-F", os.devnull], 5)
    master.wait_log("adaptive routing held off")
    wait_for(lambda: "a standby is not ibsmd 0.3.0" in master.ctl("status").stdout)
    standby.stop()
    wait_for(lambda: "a standby is not ibsmd 0.3.0" not in master.ctl("status").stdout)
