"""`ibsmctl backup`, `restore` and `guid2lid`."""

import shutil

from lab import wait_for
from test_console import says
from test_tenants import start_closed

TREE = "ft2:2,2,3"


def lids(sm):
    return {row["port_guid"]: row["lid"] for row in sm.ask("ports", "--type", "host")}


def drained(sm):
    return [row["place"] for row in sm.ask("doctor") if row["kind"] == "drained"]


def power_cycle(lab, hosts):
    for host in hosts:
        lab.console(f'Clear "{host}"')
        lab.relink(host)


def test_a_running_manager_goes_back_to_a_backup(fabric):
    lab = fabric(TREE)
    sm, _ = start_closed(lab)
    says(sm, "partition create red h1 h2 --pkey 0x10")
    says(sm, "drain s2")
    says(sm, "backup saved")
    assert (lab.dir / "saved").stat().st_mode & 0o777 == 0o600
    assert [path.name for path in lab.dir.glob("saved*")] == ["saved"]
    before = lids(sm)

    says(sm, "partition delete red")
    says(sm, "partition create blue h1 h3 --pkey 0x20")
    says(sm, "undrain s2")
    assert says(sm, "restore saved") == "restored; hosts are asked to register again\n"
    assert "red" in says(sm, "partitions") and "blue" not in says(sm, "partitions")
    says(sm, "partition check")
    assert (drained(sm), lids(sm), sm.counters()["link_resets"]) == (["s2"], before, 0)
    lab.wait_ok()

    says(sm, f"restore {next(sm.dir.glob('*.before-restore'))}")
    assert "blue" in says(sm, "partitions") and not drained(sm)


def test_what_cannot_be_restored_changes_nothing(fabric):
    lab, other = fabric(TREE), fabric("star:3", seed=2)
    sm = lab.ibsmd("-p", "5").wait_up()
    says(other.ibsmd().wait_up(), f"backup {lab.dir}/foreign")
    says(sm, "backup saved")
    (lab.dir / "short").write_bytes((lab.dir / "saved").read_bytes()[:1500])
    (lab.dir / "text").write_text("0x1 0x1 0x1\n" * 20)

    assert "another subnet" in says(sm, "restore foreign", 5)
    assert "no sound backup" in says(sm, "restore short", 2)
    assert "no sound backup" in says(sm, "restore text", 2)
    assert "No such file" in says(sm, "restore nothing", 2)
    assert "No such file" in says(sm, "backup no/folder", 2)
    standby = lab.ibsmd(host=1)
    wait_for(lambda: standby.ctl("backup", "from-standby").returncode == 0, "a standby in step")
    assert "stop the other managers" in says(sm, "restore from-standby", 5)
    assert not list(sm.dir.glob("*restore*")) and "restored" not in sm.log()


def test_another_host_takes_a_backup_or_a_copied_store(fabric):
    lab = fabric(TREE)
    old = lab.ibsmd().wait_up()
    says(old, "drain s2")
    says(old, "backup saved")
    before = lids(old)
    old.stop()

    power_cycle(lab, lab.hosts)
    says(old, f"restore saved --state-dir {lab.dir}/sm-{lab.hosts[4]}")
    new = lab.ibsmd(host=4).wait_up()
    assert (lids(new), drained(new)) == (before, ["s2"])
    new.stop()

    folder = lab.dir / f"sm-{lab.hosts[5]}"
    folder.mkdir()
    copy = shutil.copy(next(old.dir.glob("state-*.db")), folder)
    third = lab.ibsmd(host=5).wait_up()
    assert "is another port's state" in third.log() and not drained(third)
    says(third, f"restore {copy}")
    assert drained(third) == ["s2"]


def test_opensm_takes_the_exported_lids(fabric):
    lab = fabric(TREE)
    sm = lab.ibsmd("--lmc", "1").wait_up()
    before, exported = lids(sm), says(sm, "guid2lid")
    sm.stop()

    power_cycle(lab, lab.hosts)
    folder = lab.dir / f"sm-{lab.hosts[4]}"
    folder.mkdir()
    (folder / "guid2lid").write_text(exported)
    lab.start(["opensm", "-p", "9", "--lmc", "1", "-d", "2"], host=4).wait_up()
    standby = lab.ibsmd("--lmc", "1", host=5)
    standby.wait_log("standing by")
    wait_for(lambda: lids(standby) == before, "the old LIDs")
