"""ibsmctl topology and ibsmctl report, each read by the program that it is meant for."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from lab import shapes, wait_for

MARKUP = ["</script><img src=x onerror=document.title=1>", "<!--<script>", "a&amp;b\\N @DATA@"]
BROWSER = shutil.which("chromium-headless-shell") or shutil.which("chromium")
BROWSER_FLAGS = ["--headless", "--disable-gpu", "--no-first-run", "--disable-sync",
                 "--disable-background-networking", "--disable-component-update",
                 "--enable-logging=stderr", "--window-size=1400,900"]


@pytest.fixture(scope="module")
def sm(shared_fabric):
    tree = shapes.build("ft2:3,2,2")
    tree.hosts[5].name, tree.switches[2].name, tree.switches[4].name = MARKUP
    return shared_fabric(tree).ibsmd().wait_up()


@pytest.fixture
def offline(build):
    def run(fabric, *words):
        return subprocess.run([build.ibsmctl, *words, "--from", "-"], input=fabric.text(),
                              text=True, stdout=subprocess.PIPE, check=True).stdout
    return run


def records(dump):
    return {line for line in dump.splitlines() if re.match(r"Switch|Ca|\[|\w+=", line)}


def test_text_is_that_of_ibnetdiscover(sm):
    assert records(sm.ctl("topology").stdout) == records(sm.lab.run("ibnetdiscover"))


def test_text_loads_into_the_simulator(sm, fabric, tmp_path):
    (tmp_path / "saved").write_text(sm.ctl("topology").stdout)
    copy = fabric(tmp_path / "saved")
    assert records(copy.run("ibnetdiscover")) == records(sm.lab.run("ibnetdiscover"))


def test_json_of_a_file_is_like_the_daemon_s(sm):
    def shape(reply):
        return sorted({(row["kind"], *sorted(row)) for row in reply["rows"]})
    live = sm.ask("topology")
    assert len(live["rows"]) == 11 + 12
    assert shape(sm.ask("topology", "--from", str(sm.lab.topology))) == shape(live)


def test_graphviz_shows_names_as_they_are(sm):
    drawn = subprocess.run(["dot", "-Tsvg"], input=sm.ctl("topology", "--format", "dot").stdout,
                           text=True, stdout=subprocess.PIPE, check=True).stdout
    labels = {html.unescape(label) for label in re.findall(r"<text[^>]*>(.*)</text>", drawn)}
    assert labels >= set(sm.lab.names.values())
    assert drawn.count('class="edge"') == 12


def test_slurm(sm):
    assert sm.ctl("topology", "--format", "slurm").stdout.splitlines()[1:] == [
        "SwitchName=__--_script_ Nodes=h4",
        "SwitchName=s0 Nodes=h[0-1]",
        "SwitchName=s1 Nodes=h[2-3]",
        "# 2 switches: a_amp_b_N__DATA_,s3",
        "SwitchName=a_amp_b_N__DATA_ Switches=__--_script_,s[0-1]",
        "# Left out: 1 adapter ports whose description does not start with a host name.",
    ]


def test_slurm_keeps_nodes_and_switches_apart(offline):
    tree = shapes.build("ft2:4,2,4")
    tree.cable(tree.switches[4], tree.host())
    tree.number()
    lines = offline(tree, "topology", "--format", "slurm").splitlines()
    assert "SwitchName=s4_hosts Nodes=h16" in lines
    assert "SwitchName=s4 Switches=s[0-3],s4_hosts" in lines


def test_slurm_gets_a_root_where_there_is_none(offline):
    lines = offline(shapes.build("torus:5,1,1,1"), "topology", "--format", "slurm").splitlines()
    assert lines[-1] == "SwitchName=fabric Switches=s[0-4]"


def railed():
    """Two sets of four servers, each on three leaves: a leaf for each rail."""
    tree = shapes.build("ft2:6,2,4")
    for number, host in enumerate(tree.hosts):
        leaf, place = divmod(number, 4)
        host.name = f"gpu{leaf // 3 * 4 + place + 7:02} mlx5_{leaf % 3}"
    return tree


@pytest.mark.parametrize("names", [
    {}, {0: "localhost HCA-1"}, {0: "gpu11 mlx5_0", 12: "gpu07 mlx5_0"}], ids=str)
def test_slurm_has_each_server_once_despite_lost_or_swapped_cables(offline, names):
    tree = railed()
    for number, name in names.items():
        tree.hosts[number].name = name
    lines = offline(tree, "topology", "slurm").splitlines()
    assert [line for line in lines if line[0] != "#"] == [
        "SwitchName=s0 Nodes=gpu[07-10]", "SwitchName=s3 Nodes=gpu[11-14]",
        "SwitchName=s6 Switches=s[0,3]"]


def test_slurm_s_yaml_has_only_the_listed_hosts(offline):
    text = offline(railed(), "topology", "slurm-yaml", "--hosts", "gpu[08,10-12,20-21]")
    assert yaml.safe_load(text) == [{
        "topology": "fabric", "cluster_default": True, "tree": {"switches": [
            {"switch": "s0", "nodes": "gpu[08,10]"}, {"switch": "s3", "nodes": "gpu[11-12]"},
            {"switch": "s6", "children": "s[0,3]"}]}}]
    assert "# Left out: gpu[20-21]," in text


def test_json_holds_any_other_format(sm):
    assert sm.ask("topology", "--format", "slurm") == {
        "format": "slurm", "text": sm.ctl("topology", "--format", "slurm").stdout}


def test_mistakes(sm):
    assert sm.ctl("topology", "--format", "xml").returncode == 2
    assert "is for the formats slurm" in sm.ctl("topology", "--hosts", "h0").stderr
    assert "one of those hosts" in sm.ctl("topology", "slurm", "--hosts", "x").stderr
    assert "cannot write /dev/full" in sm.ctl("report", "-o", "/dev/full").stderr


def render(page, address=""):
    """The page's elements after its script has run, without the scripts."""
    if not BROWSER:
        pytest.skip("Chromium is not installed")
    unconfined = ["--no-sandbox"] if os.geteuid() == 0 else []
    done = subprocess.run([BROWSER, *BROWSER_FLAGS, *unconfined, "--dump-dom",
                           f"--user-data-dir={page.parent / 'profile'}", page.as_uri() + address],
                          capture_output=True, text=True, timeout=120, check=True)
    assert not re.findall(r".*:CONSOLE.*", done.stderr)
    return re.sub(r"(?s)<script.*?</script>", "", done.stdout)


def section(dom, name):
    return re.search(rf'(?s)id="{name}".*?</(section|aside)>', dom)[0]


def test_page_shows_findings_and_keeps_markup_as_text(sm):
    lab = sm.lab
    for _ in range(3):
        lab.unlink(lab.hosts[5])
        wait_for(lambda: len(sm.ask("topology")["rows"]) < 23)
        lab.relink(lab.hosts[5])
        lab.wait_ok(hosts=6)
    assert json.loads(sm.ctl("--json", "report").stdout)["file"] == "fabric.html"

    dom = render(lab.dir / "fabric.html", "#find=script")
    assert "<img" not in dom and "<title>Fabric report: " in dom
    assert html.escape(MARKUP[0]) in section(dom, "findings")
    assert "2 matches" in section(dom, "details")
    assert html.escape(MARKUP[1]) in section(dom, "details")
    assert html.escape(MARKUP[2]) in section(dom, "busiest")


@pytest.mark.parametrize("shape", ["pair", "ft3:8", "torus:4,4,1,1"])
def test_page_of_a_file_shows_the_selected_node(offline, tmp_path, shape):
    fabric = shapes.build(shape)
    node = (fabric.switches or fabric.hosts)[0]
    offline(fabric, "report", "-o", tmp_path / "page.html")
    dom = render(tmp_path / "page.html", f"#node={node.guid:#018x}")
    assert f"<dt>host adapters</dt><dd>{len(fabric.hosts)}</dd>" in dom
    assert section(dom, "details").count("4x HDR") == len(node.ports)
