"""The formats of ibsmctl topology, each read by the program that it is meant for."""

import html
import re
import subprocess

import pytest
import yaml

from lab import shapes

MARKUP = ["</script><img src=x onerror=document.title=1>", "<!--<script>", "a&amp;b\\N @DATA@"]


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
