"""The shipped alerts and dashboard under a real Prometheus; the webhook, /healthz and the log."""

import http.server
import json
import re
import socket
import subprocess
import threading
import urllib.error
import urllib.parse
import urllib.request

import pytest

from lab import wait_for
from lab.build import ROOT
from lab.simulator import Cable, die_with_parent

TREE = "ft2:2,3,3"  # leaves s0 and s1 have hosts on ports 1 to 3, and spines s2 to s4 on 4 to 6
fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def start(lab, yaml, host=0):
    path = lab.dir / f"ibsmd-{host}.yaml"
    path.touch(0o600)
    path.write_text(yaml)
    return lab.ibsmd("--config", str(path), host=host, env={"no_proxy": "*"})


@pytest.fixture
def prometheus(tmp_path):
    """Runs the shipped rules without their delays, which alerts_test.yml checks."""
    port, target = free_port(), free_port()
    rules = re.sub(r"for: \w+", "for: 0s", (ROOT / "etc/ibsmd-alerts.yml").read_text())
    (tmp_path / "rules.yml").write_text(rules)
    (tmp_path / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "500ms", "evaluation_interval": "200ms"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [{"job_name": "ib",
                            "static_configs": [{"targets": [f"127.0.0.1:{target}"]}]}]}))

    def query(expression):
        return ask("query?" + urllib.parse.urlencode({"query": expression})).get("result")

    def ask(path):
        try:
            return json.load(fetch(f"http://127.0.0.1:{port}/api/v1/{path}"))["data"]
        except urllib.error.URLError as error:  # while it starts
            assert getattr(error, "code", 503) == 503 and server.poll() is None
            return {}

    with subprocess.Popen(["prometheus", f"--web.listen-address=127.0.0.1:{port}",
                           "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                           "--log.level=error"], cwd=tmp_path,
                          preexec_fn=die_with_parent) as server:
        yield target, query, lambda: {alert["annotations"]["summary"]: alert["labels"]["alertname"]
                                      for alert in ask("alerts")["alerts"]}
        server.kill()


def test_faults_fire_alerts_that_name_the_place_and_fill_the_dashboard(fabric, prometheus):
    target, query, alerts = prometheus
    lab = fabric(TREE)
    s0, s1, _, _, s4 = (next(node for node in lab.switches if lab.names[node] == f"s{i}")
                        for i in range(5))
    lab.console(f'PerformanceSet "{s1}"[2] PortCounters.SymbolErrorCounter=5000')  # of old
    start(lab, f"metrics_listen: {target}\n").wait_up()
    wait_for(lambda: query("rate(ibsmd_port_transmit_bytes_total[1m])"), "two scrapes")
    wait_for(lambda: set(alerts().values()) == {"NoStandby", "LinkUnhealthy"}, "a calm fabric")

    lab.console(f'PerformanceSet "{s1}"[1] PortCounters.SymbolErrorCounter=500')
    lab.console(f'PerformanceSet "{s0}"[5] PortCounters.PortXmitWait=4000000000')
    lab.unlink(Cable(s0, 4, "", 0))
    lab.unlink(s4)
    lab.unlink(lab.hosts[2])
    expected = {"CableDown": "from s0 port 4 to s2 port 1 is down", "SwitchDown": "switch s4 ",
                "HostCableDown": "h2 HCA-1 has no link to s0 port 3",
                "LinkErrorsRising": "s1 port 1 has", "LinkCongested": "s0 port 5 to s3 port 1 "}
    wait_for(lambda: set(expected) <= set(alerts().values()), "the alerts")
    assert not [summary for summary, name in alerts().items()
                if expected.get(name, "") not in summary]

    for panel in json.loads((ROOT / "etc/ibsmd-dashboard.json").read_text())["panels"]:
        for each in panel["targets"]:
            series = query(each["expr"].replace("$job", "ib").replace("$__rate_interval", "1m"))
            assert series, panel["title"]
            labels = re.findall(r"{{(\w+)}}", each.get("legendFormat", ""))
            assert set(labels) <= set(series[0]["metric"]), panel["title"]


def test_sizes_of_metrics_and_health(fabric):
    lab, port = fabric(TREE), free_port()
    sm = start(lab, f"metrics_listen: {port}\n").wait_up()

    def get(path):
        return fetch(f"http://127.0.0.1:{port}/{path}").read().decode()

    assert re.search(r'transmit_bytes_total{node="s0",guid="\w+",port="4",level="1",'
                     r'peer="s2 port 1",peer_level="2"}', get("metrics"))
    medium = get("metrics?traffic=switches")
    assert medium.count("\nibsmd_switch_busiest_port_ratio{") == 5 and "port_transmit" not in medium
    assert "switch_transmit" not in get("metrics?traffic=none")
    with pytest.raises(urllib.error.HTTPError, match="400"):
        get("metrics?traffic=some")
    assert get("healthz") == "master\n"
    lab.unlink(lab.hosts[0])
    sm.wait_log("our own port is down")
    with pytest.raises(urllib.error.HTTPError, match="503"):
        get("healthz")


def test_webhook_outlasts_a_refusal_and_the_log_is_json(fabric):
    posts = []

    class Receiver(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204 if len(posts) > 1 else 500)
            self.end_headers()

    lab = fabric("star:3")
    (lab.dir / "names").write_text(f'0x{lab.hosts[2][2:]} "<!channel> [a](b) \\\\"\n')
    with http.server.HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        sm = start(lab, f"webhook_url: http://127.0.0.1:{server.server_port}/hush\n"
                        f"log_format: json\nnode_name_map: {lab.dir}/names\n").wait_up()
        lab.unlink(lab.hosts[2])
        sm.wait_log("webhook_recovered")
        server.shutdown()

    logged = [json.loads(line) for line in sm.log().splitlines()]
    down = [event for event in logged if event["type"] == "link_down"]
    assert posts[1]["events"] == down and down[0]["port"] == 3 and "<!channel>" in down[0]["text"]
    assert "&lt;!channel&gt;" in posts[1]["text"] and "[a](" not in posts[1]["text"]
    assert "HTTP status 500" in sm.log()
    assert "hush" not in sm.log() + sm.ctl("config", "show").stdout


def test_a_follower_sees_each_event_once_across_a_handover_and_a_restart(fabric):
    lab = fabric("star:6")
    first = start(lab, "").wait_up()
    second = start(lab, "", host=1)
    first.wait_log("in step")
    seen = lab.dir / "seen"

    def drop(host, count):
        lab.unlink(lab.hosts[host])
        wait_for(lambda: seen.read_text().count("\n") >= count, "the follower")

    with open(seen, "w") as out, subprocess.Popen(
            [lab.build.ibsmctl, "--json", "events", "--follow", "--event", "link_down"], stdout=out,
            env=lab.plain_env | first.env, preexec_fn=die_with_parent) as follower:
        try:
            drop(2, 1)
            first.ask("handover")
            second.wait_up()
            drop(3, 2)
            first.stop()
            lab.unlink(lab.hosts[4])
            second.wait_log("link down.*h4")
            start(lab, "")
            wait_for(lambda: "h4" in seen.read_text(), "what happened while it was stopped")
            drop(5, 4)
        finally:
            follower.kill()
    assert re.findall(r"<-> (h\d)", seen.read_text()) == ["h2", "h3", "h4", "h5"]
    wait_for(lambda: second.ctl("changes").stdout.count("link down") == 4, "all on the other too")
