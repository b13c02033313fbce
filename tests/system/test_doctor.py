"""What only the client's side of doctor, or a real OpenSM, can show."""

import re

from lab import wait_for


def test_a_host_that_has_left_is_not_nothing(fabric):
    lab = fabric("star:4")
    sm = lab.ibsmd().wait_up()
    assert "Nothing is wrong" in sm.ctl("doctor").stdout
    lab.console(f'Unlink "{lab.hosts[2]}"')
    sm.wait_log("link down")
    said = sm.ctl("doctor").stdout
    assert "has left the fabric" in said and said.endswith("0 critical, 0 warnings, 2 notes.\n")
    assert sm.ctl("forget", "h2").returncode == 0
    assert "Nothing is wrong" in sm.ctl("doctor").stdout


def test_two_subnets_of_one_host_need_two_prefixes(fabric, tmp_path):
    one, other = fabric("star:3"), fabric("star:3", seed=2)
    host = {"RUNTIME_DIRECTORY": str(tmp_path)}

    def kinds():
        return [finding["kind"] for finding in first.ask("doctor")]

    first = one.ibsmd("-p", "5", env=host).wait_up()
    one.ibsmd(host=1, env=host).wait_log("standing by")
    wait_for(lambda: not kinds(), "the standby to be known")
    second = other.ibsmd(env=host).wait_up()
    assert kinds() == ["shared_prefix"]
    second.stop()
    other.ibsmd("--subnet-prefix", "0xfe80000000000001", env=host).wait_up()
    assert not kinds()


def test_a_standby_of_opensm_shows_lids(fabric):
    lab = fabric("star:4")
    lab.start(["opensm", "-p", "10", "-d", "2"]).wait_up()
    sm = lab.ibsmd(host=-1)
    sm.wait_log("standing by")
    real = {name: int(lid) for lid, name in
            re.findall(r"^CA +(\d+) .*?\( '(.*?)'", lab.run("ibnetdiscover", "-p"), re.M)}
    wait_for(lambda: [row["lid"] == real[row["node"]] for row in sm.ask("sms")] == [True, True],
             "both managers' LIDs")
    assert {row["node"]: row["lid"] for row in sm.ask("ports", "--type", "host")} == real
