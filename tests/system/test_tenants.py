"""Partitions made by `ibsmctl partition`, as infiniband-diags see them."""

import pytest

from test_policy import key_sets, keys, port_guids, tables

CLOSED = "partitions:\n- {name: Default, ipoib: true, members: {all: limited}}\n"


def run(sm, *words):
    done = sm.ctl("partition", *words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def start_closed(lab):
    config = lab.dir / "ibsmd.yaml"
    config.write_text(CLOSED)
    return lab.ibsmd("-F", str(config)).wait_up(), config


def test_a_tenant_from_creation_to_deletion(fabric):
    lab = fabric("star:5")
    sm, _ = start_closed(lab)
    guids = port_guids(lab)
    assert "3 ports added, 1 port not on the fabric" in run(
        sm, "create", "red", "h[1-2]", "0x0200000000000001", "--pkey", "0x10", "--index0",
        "--ipoib")
    run(sm, "add", "red", guids[3], "--membership", "limited", "--no-index0")
    assert [keys(lab, host) for host in (1, 3, 4)] == ["0x8010 0x7fff", "0x7fff 0x0010", "0x7fff"]
    assert {row["partition"]: row["index"] for row in sm.ask("partition", "of", "h1")} == {
        "red": 0, "Default": 1}
    assert "all hold just what they should" in run(sm, "check")

    assert sm.ctl("reload").returncode == 0
    run(sm, "remove", "red", "h2")
    assert guids[2] in sm.ask("events", "--event", "partition_changed")[-1]["text"]
    sm.stop()
    sm, _ = start_closed(lab)
    assert [keys(lab, host) for host in (1, 2)] == ["0x8010 0x7fff", "0x7fff"]
    run(sm, "delete", "red")
    assert keys(lab, 1) == "0x7fff"


@pytest.mark.parametrize("syntax", ["yaml", "conf"])
def test_an_export_moves_tenants_into_the_files(fabric, syntax):
    lab = fabric("star:5")
    path = lab.dir / f"partitions.{syntax}"
    path.write_text(CLOSED if syntax == "yaml" else "Default=0x7fff, ipoib : ALL=limited ;\n")
    sm = lab.ibsmd("-F" if syntax == "yaml" else "-P", str(path)).wait_up()
    run(sm, "create", "red", "h1", "h2", "--index0", "--ipoib", "--mtu", "4096", "--rate", "2.5")
    run(sm, "create", "blue", "h3", "--membership", "limited")
    run(sm, "create", "empty")
    before, rows, text = tables(lab), sm.ask("partitions"), run(sm, "export", syntax)

    path.write_text(text.replace(port_guids(lab)[2], port_guids(lab)[4]))
    assert "which a command has given to red" in sm.ctl("reload").stderr
    path.write_text(text)
    assert sm.ctl("reload").returncode == 0
    for name in ("red", "blue", "empty"):
        run(sm, "delete", name)
    assert tables(lab) == before
    assert sm.ask("partitions") == [row | {"source": "files"} for row in rows]
    if syntax == "conf":
        other = fabric("star:5")
        other.opensm("-P", str(path)).wait_up()
        assert key_sets(tables(other)) == key_sets(before)


def test_tenants_outlast_a_time_under_opensm(fabric):
    lab = fabric("star:5")
    sm, config = start_closed(lab)
    run(sm, "create", "red", "h1", "h2", "--pkey", "0x10")
    sm.stop()
    other = lab.opensm("-p", "5", host=4).wait_up()
    sm = lab.ibsmd("-F", str(config))
    sm.wait_log("standing by")
    assert sm.ctl("priority", "9").returncode == 0
    sm.wait_log("withheld")
    other.stop()
    assert sm.ask("partition", "restore")["added"] == 2
    assert "0x8010" in keys(lab, 1)
