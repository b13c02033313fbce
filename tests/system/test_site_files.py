"""`ibsmctl plan` on what OpenSM and the diagnostic tools really write."""

import json


def test_every_dump_of_one_fabric_gives_one_plan(fabric):
    lab = fabric("ft2:3,2,3")
    opensm = lab.start(["opensm", "-R", "updn", "-D", "0x43", "-d", "2"]).wait_up()
    dumps = [lab.run(*command.split()) for command in
             ("ibnetdiscover", "ibnetdiscover -p", "iblinkinfo", "iblinkinfo -l")]
    dumps.append((opensm.dir / "opensm-subnet.lst").read_text())
    (lab.dir / "tables").write_text(lab.run("dump_fts", "-n"))  # LIDs, and no GUIDs

    plans = [opensm.ctl("--json", "plan", "-", "--tables", "tables", stdin=dump) for dump in dumps]
    assert [done.stderr for done in plans] == [""] * len(dumps)
    figures = [json.loads(done.stdout) for done in plans]
    assert figures[0]["routing"]["engine"] == "file"
    assert all(plan["fabric"] == figures[0]["fabric"] for plan in figures)
