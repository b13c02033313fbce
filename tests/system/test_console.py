"""ibsmctl, the console socket and the metrics listener, against the daemon on ibsim."""

import contextlib
import datetime
import grp
import json
import os
import pty
import pwd
import re
import select
import shutil
import signal
import socket
import subprocess
import urllib.error
import urllib.request

import pytest

from lab import shapes, wait_for
from lab.build import ROOT

TREE = "ft2:2,2,3"  # leaves s0 and s1 have hosts on ports 1 to 3, and spines s2 and s3 on 4 and 5
BROADCAST = "ff12:401b:ffff::ffff:ffff"
HOSTILE = "a\\<b>{x}`$(id)'\u202e\u00e9"
ALERTS = ROOT / "etc/ibsmd-alerts.yml"


def says(sm, line, status=0):
    done = sm.ctl(*line.split())
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def start(lab, yaml, **options):
    (lab.dir / "ibsmd.yaml").write_text(yaml)
    return lab.ibsmd("--config", str(lab.dir / "ibsmd.yaml"), **options).wait_up()


def connect(sm):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(60)
    client.connect(str(sm.dir / "console.sock"))
    return client


def promtool(*words, stdin=""):
    done = subprocess.run(["promtool", *words], input=stdin, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def sm(shared_fabric):
    """For tests that leave the fabric as it was."""
    lab = shared_fabric(TREE)
    manager = lab.ibsmd().wait_up()
    lab.check()
    lab.load("join")
    return manager


LOOKS = {
    "status": r"SUBNET UP\n[\s\S]*4 switches, 6 hosts, 10 links",
    "doctor": r"no standby[\s\S]*Nothing is wrong",
    "events --event SUBNET_UP --since 1h": r"^\S+ \S+  info +SUBNET UP.*\n$",
    "sms": r"h0 HCA-1 +0x\w{16} +1 +master +0 +ibsmd",
    "nodes h4": r"h4 HCA-1 +host +0x\w{16} +5 +up +1 +1 +s1 +2\n",
    "nodes --type Switch": r"PORT\ns0 .*\ns1 .*\ns2 .*\ns3 .*\n$",
    "ports s0 4": r"s0 +4 +\d+ +active +4x HDR +2048 +8 +s2 +1 +ok",
    "links h1": r"h1 HCA-1 +1 +s0 +2 +4x HDR +0 +0 +ok",
    "links --problems": "No links with problems",
    "counters s0 1": r"s0 +1 +[\d.]+ [kM]B +[\d.]+ [kM]B",
    "path h0 5": r"h4 HCA-1 \(LID 5\): 4 hops, SL 0, MTU 2048, 200 Gb/s, P_Key 0xffff",
    "routes s0": r"2 +h1 HCA-1 +2 +h1 HCA-1\n",
    "balance s2": r"s2 +1 +s0 +4 +\d +[36]\n",
    "groups": BROADCAST + r" +0xc000 +0xffff +2048 +10 Gb/s +0 +6 +IPoIB broadcast",
    f"members {BROADCAST}": r"h5 HCA-1 +0x\w{16} +full",
    "partitions": r"Default +0x7fff",
    "partitions default": r"h3 HCA-1 +0x\w{16} +full +up",
    "members 0xc000": r"h5 HCA-1 +0x\w{16} +full",
    "nodes h1 --type ca": r"h1 HCA-1 +host",
    "events -n1 --severity warn": "No such events",
    "services": "No services",
    "vports h1 --problems": "No virtual ports",
    "config show": r"priority: 0",
    "priority": "priority 0",
    "log-level": "log level info",
    "counters interval": r"every \d+ s",
    "reload --dry-run": "0 settings and 0 memberships",
    "metrics --brief": "ibsmd_subnet_up 1\n",
    "config convert -F /dev/null -p 7": "priority: 7",
    "help drain": r"ibsmctl drain SWITCH \[PORT\]",
    "help plan": r"-R, --engine +routing engines",
    "--version": r"ibsmctl \d",
}


@pytest.mark.parametrize("line", LOOKS)
def test_looks(sm, line):
    text = says(sm, line)
    assert re.search(LOOKS[line], text), text
    assert "\x1b" not in text
    assert isinstance(sm.ask(*line.split()), (list, dict))


@pytest.mark.parametrize("line, status, cause", [
    ("stat", 2, "try `status`"), ("path h0", 2, "missing"), ("ports s0 x", 2, "port number"),
    ("nodes h77", 2, "no node has"), ("events --since noon", 2, "a span such as"),
    ("links --frob", 2, "--frob"), ("doctor --topology nothing", 2, "nothing"),
    ("status -S /nonexistent", 3, "no ibsmd answers"), ("port disable h0", 5, "cut this manager"),
    ("handover", 5, "standby"), ("reroute", 2, "try `rebalance`"),
    ("dcotor", 2, "try `doctor`"), ("status -S", 2, "-S needs a value"),
])
def test_failures_have_a_cause_and_a_status(sm, line, status, cause):
    assert cause in says(sm, line, status)
    assert json.loads(sm.ctl("--json", *line.split()).stdout)["exit"] == status


def test_a_time_of_day_is_never_in_the_future(sm):
    soon = datetime.datetime.now() + datetime.timedelta(hours=2)
    assert sm.ask("events", "--since", f"{soon.hour}:{soon.minute:02}") == sm.ask("events")
    assert sm.ask("events", "--since", "2020-03-01T14:30Z") == sm.ask("events")
    assert not sm.ask("events", "--since", f"{soon:%F %R}")


def test_the_manual_has_every_command_and_option(sm):
    manual = (ROOT / "man/ibsmctl.8.scd").read_text()
    for command in sm.ask("help"):
        for word in [command["command"], *re.findall(r"--[a-z0-9-]+", command["arguments"])]:
            assert f"*{word}*" in manual


def test_socat_speaks_the_protocol(sm):
    requests = '{"command":"nodes","node":"s0"}\r\n\nnonsense\n{"command":"sweep"}'
    done = subprocess.run(["socat", "-t", "60", "-", f"UNIX-CONNECT:{sm.dir}/console.sock"],
                          input=requests, text=True, capture_output=True, check=True)
    row, *ends = map(json.loads, done.stdout.splitlines())
    assert row["node"] == "s0"
    assert [end["ok"] for end in ends] == [True, False, True]


def test_bad_clients_shut_nobody_out(sm):
    with contextlib.ExitStack() as stack:
        endless = stack.enter_context(connect(sm))
        endless.sendall(b"[" * ((4 << 20) + 1))
        assert b"at most 4194304 bytes" in endless.recv(1000)
        deaf = stack.enter_context(connect(sm))
        deaf.sendall(b'{"command":"ports"}\n' * 2000)
        for _ in range(200):
            stack.enter_context(connect(sm))
        assert sm.ask("status")["up"]
        assert len(os.listdir(f"/proc/{sm.process.pid}/fd")) < 170


def read_until(fd, pattern):
    seen = ""
    while not re.search(pattern, seen):
        assert select.select([fd], [], [], 30)[0], seen
        seen += os.read(fd, 4096).decode()
    return seen


def test_interactive_mode(sm):
    env = sm.lab.plain_env | sm.env | {"TERM": "xterm", "XDG_STATE_HOME": str(sm.dir)}
    env.pop("NO_COLOR", None)

    def session(*steps):
        pid, terminal = pty.fork()
        if not pid:
            os.execve(sm.lab.build.ibsmctl, ["ibsmctl"], env)
        read_until(terminal, "ibsmctl> ")
        for keys, expected in steps:
            os.write(terminal, keys.encode())
            read_until(terminal, expected)
        os.write(terminal, b"quit\n")
        assert os.waitpid(pid, 0)[1] == 0
        os.close(terminal)

    prompt = r"[\s\S]*ibsmctl> "
    session(("nonsense\n", "no command" + prompt),
            ("events -f\n", "SUBNET UP"), ("\x03", "ibsmctl> "),
            ("stat\t\n", r"\x1b\[32mSUBNET UP" + prompt),
            ("pat\th0 h4\t\n", "4 hops" + prompt))
    session(("\x1b[A\x1b[A\n", "4 hops" + prompt))


def test_a_script_stops_at_its_first_failure(sm):
    done = sm.ctl(stdin="\ufeff# look\r\n\r\nibsmctl priority\r\nnodes h77\r\nlog-level\r\n")
    assert (done.returncode, done.stdout) == (2, "priority 0\n")


@pytest.mark.parametrize("typed, offers", [
    ("ser", "services"), ("port ", "disable enable key reset trust"),
    ("--json routes ", "s0 s1 s2 s3"),
    ("path h0 h5", "h5"), ("links s0 --p", "--problems"), ("nodes --type r", "router"),
    ("members ff12:4", BROADCAST.removeprefix("ff12:")),
])
def test_bash_completes(sm, typed, offers):
    script = 'source "$0"; COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDBREAKS=: _ibsmctl; ' \
             'echo "${COMPREPLY[@]}"'
    done = subprocess.run(["bash", "-c", script, ROOT / "etc/completion/ibsmctl.bash",
                           f"{sm.lab.build.ibsmctl} {typed}"], env=sm.lab.plain_env | sm.env,
                          text=True, capture_output=True, check=True)
    assert sorted(done.stdout.split()) == offers.split()


def test_commands_for_one_node_take_lists_and_servers(fabric):
    tree = shapes.build(TREE)
    lab = fabric(tree)
    names = ["sm", "gpu01 mlx5_0", "gpu02 mlx5_0", "twin", "gpu01 mlx5_1", "gpu02 mlx5_1"]
    (lab.dir / "names").write_text("".join(f'0x{host[2:]} "{name}"\n' for name in names
                                           for host in lab.hosts
                                           if lab.names[host].startswith(f"h{names.index(name)} ")))
    sm = start(lab, f"node_name_map: {lab.dir}/names\n")

    assert [(path["from"]["node"], path["to"]["node"]) for path in sm.ask("path", "gpu01", "gpu02")
            ] == [("gpu01 mlx5_0", "gpu02 mlx5_0"), ("gpu01 mlx5_1", "gpu02 mlx5_1")]
    assert len(sm.ask("path", "sm", "gpu[01-02]")) == 4
    assert says(sm, "drain s[0-1]:4 --dry-run").count("would move") == 2
    assert "no node goes by gpu03" in says(sm, "port disable gpu[01-03]", 2)
    assert "4 nodes go by" in says(sm, "port disable gpu*", 2)
    assert "port_action" not in {event["type"] for event in sm.ask("events")}
    assert says(sm, "port reset gpu01").count("reset") == 2
    assert "hosts cut off  2" in says(sm, f"plan {lab.topology} --fail h[1-2]", 1)


def test_alert_rules_are_valid_and_name_real_metrics(sm):
    promtool("check", "rules", str(ALERTS))
    promtool("test", "rules", str(ROOT / "tests/system/alerts_test.yml"))
    families = set(re.findall(r"# TYPE (\w+)", says(sm, "metrics")))
    assert set(re.findall(r"ibsmd_\w+", ALERTS.read_text())) <= families


def test_doctor_names_the_dropping_host_and_raised_counters(fabric):
    lab = fabric("star:10")
    sm = lab.ibsmd().wait_up()
    for count in 1, 2, 3:
        lab.unlink(lab.hosts[6])
        sm.wait_log("link down", count)
        lab.relink(lab.hosts[6])
        sm.wait_log("link up", count)
    lab.console(f'PerformanceSet "{lab.switches[0]}"[3] PortCounters.SymbolErrorCounter=65535')
    lab.console(f'PerformanceSet "{lab.hosts[4]}"[1] PortCounters.PortXmitDiscards=700')

    text = says(sm, "doctor", 1)
    assert text.startswith("CRITICAL  h6 HCA-1 keeps dropping off s0 port 7\n")
    assert "65535 symbol errors at s0 port 3" in text
    assert "700 discarded packets at h4 HCA-1" in text
    metrics = says(sm, "metrics")
    assert re.search(r'errors_total{node="s0",guid="\w+",port="3",counter="symbol"} 65535', metrics)
    assert re.search(r'ibsmd_link_problem{node="s0",.*port="7",.*health="flapping"} 1', metrics)

    sm.stop()
    sm = lab.ibsmd().wait_up()
    assert says(sm, "events h6").count("link down") == 3
    assert sm.ask("doctor")[0]["place"] == "s0 port 7 <-> h6 HCA-1"
    says(sm, "counters clear")
    assert "Nothing is wrong" in says(sm, "doctor")


@pytest.mark.parametrize("flags", [[], ["-p"]])
def test_doctor_compares_the_cabling(fabric, flags):
    lab = fabric(TREE)
    sm = start(lab, f"expected_topology: {lab.dir}/saved\n")
    assert sm.ask("doctor")[0]["kind"] == "expected_topology"
    (lab.dir / "saved").write_text(lab.run("ibnetdiscover", *flags))
    says(sm, "doctor")

    lab.unlink(lab.hosts[2])
    lab.unlink(lab.hosts[3])
    lab.console(f'Link "{lab.hosts[3]}"[1] "{lab.switches[0]}"[3]')
    lab.console(f'Unlink "{lab.switches[1]}"[5]')
    says(sm, "sweep")
    found = {finding["kind"]: finding["problem"] for finding in sm.ask("doctor")}
    assert found.keys() == {"moved_cable", "missing_node", "missing_cable", "no_standby"}
    assert found["moved_cable"] == "h3 HCA-1 is cabled to s0 port 3 instead of s1 port 1"
    assert found["missing_node"].startswith("h2 HCA-1")
    assert "s1 port 5" in found["missing_cable"]


DESIGN = """Cabling of hall 2
Rack;From;Src port;Rack;To;Port
1;s0;1;1;H0;HCA-1
1;s0;P2;1;h1;
#N/A;s0;3;1;h2;1
;;;;;
# the second leaf
1;s1;1;1;"h3 HCA-1";1
1;s1;2;1;h4;1
1;s1;3;1;h5;1
1;s0;4;2;s2;1
1;s0;5;2;s3;1
1;s1;4;2;s2;2
1;s1;5;2;s3;2
"""


def test_doctor_compares_with_a_design(sm, tmp_path):
    def differences(text, name="design.csv"):
        (tmp_path / name).write_text(text)
        found = json.loads(sm.ctl("--json", "doctor", "--topology", str(tmp_path / name)).stdout)
        return {row["problem"] for row in found if "change the design" in row["remedy"]}

    assert differences(DESIGN) == set()
    assert differences(DESIGN.replace("h4", "x").replace("h5", "h4").replace("x", "h5")) == {
        "h5 is cabled to s1 port 3 instead of s1 port 2",
        "h4 is cabled to s1 port 2 instead of s1 port 3"}
    assert differences(DESIGN.replace("h2", "h9")) == {"h2 HCA-1 has the place of h9"}
    assert differences(DESIGN.replace("1;s1;5;2;s3;2", "1;s2;3;2;s3;3")) == {
        "the cable from s1 port 5 to s3 port 2 is new",
        "the cable from s2 port 3 to s3 port 3 is missing"}
    assert "h1 is cabled to s0 port 2 instead of s0 port 1" in differences(
        'Switch 8 "s0"\n[1] "h1"[1]\n\nHca 1 "h1"\n[1] "s0"[1]\n', "design.net")


@pytest.mark.parametrize("text, cause", [
    ("s0,1/1,h0,1", "d.csv:1: expected a port"), ("s0,1", "d.csv:1: expected a name in column 3"),
    ("s0,1,h0,1\ns0,1,h1,1", "d.csv:2: s0 port 1 is cabled to both"), ("", "no cables found"),
    ("s0,1,h0,1\ns0,2,h0,HCA-1", "are the same node"), ("a,1,b,1", "another fabric")])
def test_a_bad_design_is_refused(sm, tmp_path, text, cause):
    (tmp_path / "d.csv").write_text(text)
    assert cause in says(sm, f"doctor --topology {tmp_path}/d.csv", 2)


def test_locations_come_from_the_name_map(fabric):
    lab = fabric(TREE)
    host = lab.hosts[2]
    (lab.dir / "names").write_text(
        f'0x{host[2:]} "gpu#2 mlx5_0"\t#Location: rack 14, "U3" \r\n'
        f'0x{lab.switches[0][2:]} "leaf0" # locations are to follow\n'
        f'0x{lab.hosts[1][2:]} "gpu#2 mlx5_1"\n')
    sm = start(lab, f"node_name_map: {lab.dir}/names\n")
    assert {row["node"]: row["location"] for row in sm.ask("inventory", "nodes")
            if "location" in row} == {"gpu#2 mlx5_0": 'rack 14, "U3"'}
    assert "switch" in says(sm, "inventory") and "leaf0" in says(sm, "inventory cables leaf0 1")
    (lab.dir / "d.csv").write_text("leaf0,3,gpu#2,1\n")
    assert "any of 2 nodes" in says(sm, f"doctor --topology {lab.dir}/d.csv", 2)
    lab.unlink(host)
    says(sm, "sweep")
    assert 'at  rack 14, "U3"' in sm.ctl("doctor").stdout


def test_actions(fabric):
    lab = fabric(TREE)
    sm = start(lab, "priority: 5\n")
    follower = connect(sm)
    follower.sendall(b'{"command":"events","follow":true,"type":"port_action"}\n')

    assert sm.ask("drain", "s2")["routes_moved"] > 0
    assert {hop["peer"] for to in "456" for hop in sm.ask("path", "h0", to)["hops"]} \
        & {"s2", "s3"} == {"s3"}
    lab.wait_ok(hosts=6)
    assert sm.ask("undrain", "s2")["routes_moved"] > 0
    assert "disabled" in says(sm, "port disable s1 2")
    assert "disabling" in json.loads(follower.makefile().readline())["text"]
    follower.close()
    assert "no link" in says(sm, "path h0 h4", 1)
    says(sm, "port enable s1 2")
    lab.unlink(lab.hosts[4])  # a port of ibsim stays Polling until it is plugged in again
    lab.relink(lab.hosts[4])
    lab.wait_ok(hosts=6)
    for line in "port reset h5", "sweep s1", "sweep off", "sweep on", "rebalance", "counters poll":
        says(sm, line)
    assert sm.ask("counters", "interval", "2m")["interval_ms"] == 120000
    assert sm.ask("status")["counters"]["interval_ms"] == 120000
    says(sm, "log-level error")
    says(sm, "rebalance")
    says(sm, "log-level info")
    says(sm, "rebalance --new-lanes")
    sm.wait_log("rebalancing with new lanes")  # a thread writes the log, in order
    assert sm.log().count("rebalancing") == 2

    standby = lab.ibsmd(host=1)
    wait_for(lambda: "in step" in says(sm, "sms"))
    assert "the master is h0 HCA-1" in says(standby, "status")
    assert "Ask the master too" in says(standby, "doctor")
    assert "needs the master" in says(standby, "groups", 5)
    says(sm, "handover h1")
    wait_for(lambda: standby.ask("status")["up"])
    says(sm, "priority 9")
    wait_for(lambda: sm.ask("status")["up"])


def test_reload(fabric):
    lab = fabric(TREE)
    sm = start(lab, "")
    guid = sm.ask("ports", "h2")[0]["port_guid"]
    (lab.dir / "ibsmd.yaml").write_text(
        "sm_sl: 1\n"
        f"partitions: [{{name: blue, pkey: 0x10, members: {{{guid}: full, 0x77: full}}}}]")
    text = says(sm, "reload --dry-run")
    assert re.search(r"h2 HCA-1 +\w+ +gains +blue +0x0010 +none +full", text)
    assert "sm_sl" in text
    assert "blue" not in says(sm, "partitions")
    says(sm, "reload")
    assert [row["state"] for row in sm.ask("partitions", "blue")] == ["up", "absent"]
    assert "0x0000000000000077 is not on the fabric" in says(sm, "status")

    (lab.dir / "ibsmd.yaml").write_text("\nlmc: 9\n")
    assert "ibsmd.yaml:2:" in says(sm, "reload", 5)
    assert "ibsmd.yaml:2:" in says(sm, "status")
    assert "reload_refused" in [finding["kind"] for finding in sm.ask("doctor")]


def test_metrics_port_opens_late_and_outlasts_idle_clients(fabric):
    with socket.create_server(("127.0.0.1", 0)) as in_the_way:
        address = in_the_way.getsockname()
        sm = start(fabric("star:3"), f"metrics_listen: {address[1]}\n")
        sm.wait_log("the metrics port does not work: .*already in use")
    sm.wait_log("the metrics port works now")
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    url = f"http://127.0.0.1:{address[1]}/metrics"

    idle = [socket.create_connection(address) for _ in range(40)]
    assert b"ibsmd_subnet_up 1" in fetch(url).read()
    idle[-1].sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
    assert idle[-1].recv(12) == b"HTTP/1.1 200", "the newest were kept, and had not timed out"
    for client in idle:
        client.close()
    assert b"ibsmd_subnet_up 1" in fetch(url).read()


def test_console_group_that_appears_later(fabric, tmp_path):
    groups = tmp_path / "group"
    groups.write_text("")
    sm = start(fabric("star:3"), "console_group: fabric\n", env={
        "LD_PRELOAD": "libnss_wrapper.so", "NSS_WRAPPER_DISABLE_DEEPBIND": "1",
        "NSS_WRAPPER_GROUP": str(groups), "NSS_WRAPPER_PASSWD": "/etc/passwd"})
    sm.wait_log("there is no group 'fabric'")
    groups.write_text(f"fabric:x:{os.getgid()}:\n")
    os.utime(groups, (1, 1))  # the wrapper reads it again when its time in seconds differs
    sm.wait_log("console_group works now")
    assert (sm.dir / "console.sock").stat().st_mode & 0o777 == 0o660


def test_metrics_over_http_with_a_hostile_name(fabric):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    tree = shapes.build(TREE)
    lab = fabric(tree)
    (lab.dir / "names").write_text(f'{tree.switches[0].guid:#x} "{HOSTILE}"\n')
    sm = start(lab, f"metrics_listen: {port}\nnode_name_map: {lab.dir}/names\n")
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open

    text = fetch(f"http://127.0.0.1:{port}/metrics").read().decode()
    promtool("check", "metrics", stdin=text)
    assert text.count("\nibsmd_port_receive_bytes_total{") == 20
    assert b"port_receive_bytes" not in fetch(f"http://127.0.0.1:{port}/metrics?brief=1").read()
    with pytest.raises(urllib.error.HTTPError, match="404"):
        fetch(f"http://127.0.0.1:{port}/")
    with open("/proc/net/tcp") as sockets:
        assert f"0100007F:{port:04X} 00000000:0000" in sockets.read()

    name = sm.ask("nodes", hex(tree.switches[0].guid))[0]["node"]
    assert name.startswith("a\\<b>{x}`$(id)'") and name.endswith("\u00e9")
    assert name in {sample["labels"].get("node") for sample in sm.ask("metrics")}
    table = says(sm, "links")
    assert name in table and not re.search("[\x1b\u202e]", table)
    assert len({line.index("4x HDR") for line in table.splitlines()[1:]}) == 1
    assert "$" not in sm.ctl("complete", "nodes", "").stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as other users")
def test_who_may_look_and_who_may_act(fabric):
    lab = fabric("star:2")
    nobody = pwd.getpwnam("nobody")
    sm = start(lab, f"console_group: {grp.getgrgid(nobody.pw_gid).gr_name}\n")
    lab.dir.chmod(0o711)
    program = shutil.copy(lab.build.ibsmctl, lab.dir)

    def status_of(command, group):
        return subprocess.run([program, command], env=sm.env, user=nobody.pw_uid, group=group,
                              extra_groups=[], capture_output=True).returncode

    assert status_of("status", nobody.pw_gid) == 0
    assert status_of("sweep", nobody.pw_gid) == 4
    assert status_of("status", nobody.pw_gid - 1) == 4


def test_sockets_in_a_long_and_shared_folder(fabric):
    lab = fabric("star:3")
    env = {"RUNTIME_DIRECTORY": str(lab.dir / ("long" * 30))}
    first = lab.ibsmd("-p", "5", env=env).wait_up()
    first.stop(signal.SIGKILL)
    says(first, "status", 3)
    first = lab.ibsmd("-p", "5", env=env).wait_up()
    second = lab.ibsmd(host=1, env=env)
    path = re.findall(r"-S (\S+)`", second.wait_log("another ibsmd"))[0]
    assert first.ask("status")["pid"] == first.process.pid
    assert second.ask("-S", path, "status")["pid"] == second.process.pid
