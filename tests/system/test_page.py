"""The page in Chromium: saved by `ibsmctl report`, and live on the API's port."""

import base64
import http.client
import json
import re
import subprocess

import pytest

from lab import browser, shapes, wait_for
from lab.api import PASSWORD, TOKEN, USER, start_with_api
from lab.simulator import Cable

MARKUP = ["</script><img src=x onerror=document.title=1>", "<!--<script>", "a&amp;b\\N @DATA@"]
TREE = "ft2:3,3,2"  # leaves s0 to s2 have hosts on ports 1 and 2, and spines s3 to s5 on 3 to 5
COMMANDS = ("topology", "losses", "doctor", "top", "jobs")


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not browser.PROGRAM:
        pytest.skip("Chromium is not installed")
    tab = browser.Browser(tmp_path_factory.mktemp("profile"))
    yield tab
    tab.close()


@pytest.fixture
def tab(chromium):
    chromium.errors.clear()
    yield chromium
    chromium.call("Page.navigate", url="about:blank")
    assert not chromium.errors


@pytest.fixture
def saved(build, tmp_path):
    def save(text):
        subprocess.run([build.ibsmctl, "report", "--from", "-", "-o", tmp_path / "page.html"],
                       input=text, text=True, check=True)
        return (tmp_path / "page.html").as_uri()
    return save


def live(port):
    return f"http://{USER}:{PASSWORD}@127.0.0.1:{port}/"


def on_screen(tab, point):
    return tab.value(f"""{{ const box = drawing.canvas.getBoundingClientRect(), [x, y] = {point};
                            [box.x + x, box.y + y] }}""")


def place(tab, name):
    return on_screen(tab, f"""drawing.spots.filter((spot) => spot.node.name === {json.dumps(name)})
        .map((spot) => [spot.x + spot.width / 2, spot.y + spot.height / 2])[0]""")


def tone(tab, name):
    """The name of the colour in which the drawing has a node."""
    tab.settle()
    return tab.value(f"""{{ const spot = drawing.spots.find((s) => s.node.name === "{name}");
        const [r, g, b] = drawing.context.getImageData(spot.x + 2, spot.y + 8, 1, 1).data;
        ["critical", "note", "good", "switch", "rule"].find((tone) =>
            parseInt(drawing.colour(tone).slice(1), 16) === (r << 16 | g << 8 | b)) }}""")


def title(tab):
    return tab.text("details").splitlines()[0]


def in_window(tab, part):
    return tab.value(f"""{{ const box = document.querySelector("#{part} h2").getClientRects()[0];
                            box.top >= 0 && box.bottom <= innerHeight }}""")


def test_live_page_follows_losses_congestion_and_jobs(fabric, tab):
    lab = fabric(TREE)
    s0, s1, s2, _, _, s5 = sorted(lab.switches, key=lab.names.get)
    sm, port = start_with_api(lab)
    sm.wait_up()
    tab.open(live(port))
    assert "there is no standby manager" in tab.text("findings")

    sm.ask("drain", "s1", "4")
    tab.wait_text("legend", "drained (1)")
    assert re.search(r"unhealthy cables\s+0", tab.text("totals"))

    tab.click_on("#search")
    tab.press(*"hca", "Enter", "Tab")
    lab.unlink(Cable(s0, 3, "", 0))
    lab.unlink(lab.hosts[2])
    tab.wait_text("legend", "down (2)")
    assert re.search(r"absent nodes\s+1\s+unhealthy cables\s+2", tab.text("totals"))
    assert re.search(r"h2 HCA-1\s.*absent", tab.text("results"))
    assert tab.value("document.activeElement.textContent") == "h1 HCA-1"
    assert (tone(tab, "h2 HCA-1"), tone(tab, "h3 HCA-1")) == ("critical", "rule")
    tab.click(*place(tab, "s0"))
    assert re.search(r"3\ts3 port 1\s+down", tab.text("details"))

    lab.unlink(s5)
    lab.unlink(s2)
    wait_for(lambda: re.search(r"absent nodes\s+5", tab.text("totals")), "two switches to go")
    assert {tone(tab, name) for name in ("s2", "s5", "h4 HCA-1")} == {"critical"}
    tab.wait_text("legend", "down (8)")  # all but the one between the two
    assert place(tab, "s5")[1] == place(tab, "s4")[1] < place(tab, "s2")[1]

    sm.ask("job", "start", "train", "h0,h3")
    lab.console(f'PerformanceSet "{s0}"[4] PortCounters.PortXmitWait=4000000000')
    tab.click_on("#job")
    tab.press(*"train", "Enter")
    tab.wait_text("of-job", "s0 port 4 is congested")
    assert "congested (1)" in tab.text("legend") and "s0 port 4" in tab.text("busiest")
    assert (tone(tab, "h3 HCA-1"), tone(tab, "h1 HCA-1")) == ("good", "rule")
    tab.value("location.hash = 'job=h[0-1]'")
    tab.wait_text("of-job", "Job h[0-1]: 2 cables")
    tab.value("location.hash = 'job=nobody'")
    wait_for(lambda: re.search(r"(?s)Job nobody.*nobody", tab.text("of-job")), "the refusal")

    assert sm.ctl("report", "--job", "train").returncode == 0
    sm.stop()
    tab.wait_text("alarm", "does not answer")
    tab.open((lab.dir / "fabric.html").as_uri())
    assert "Job train" in tab.text("of-job") and tone(tab, "s5") == "critical"


def test_live_page_needs_a_login_changes_nothing_and_has_no_key(fabric):
    lab = fabric(TREE)
    sm, port = start_with_api(lab, "m_key: 0x5ec2e7aa11\nsm_key: 0x5ec2e7bb22\n")
    sm.wait_up()
    users = lab.dir / "users"
    users.write_text(users.read_text() + users.read_text().replace(USER, "noc", 1).strip()
                     + ":viewer\n")
    sm.ask("reload")

    def fetch(path, user="noc", method="GET"):
        login = base64.b64encode(f"{user}:{PASSWORD}".encode()).decode()
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request(method, path, None, {"Authorization": f"Basic {login}"} if user else {})
        with connection.getresponse() as reply:
            return reply.status, reply.read().decode()

    for path in ["/", *(f"/page/{command}" for command in COMMANDS)]:
        assert (fetch(path, None)[0], fetch(path, "stranger")[0]) == (401, 401)
        assert fetch(path, method="POST")[0] == 405
        status, text = fetch(path)
        assert status == 200 and (path == "/" or text.splitlines()[-1].startswith('{"ok":true'))
        assert not re.search(f"(?i)5ec2e7|{0x5ec2e7aa11}|{0x5ec2e7bb22}|{TOKEN}", text)
    assert {fetch(f"/page/{name}")[0] for name in ("config-show", "port-key", "sweep", "")} == {404}
    assert [fetch("/ibsmd/v1/status", user)[0] for user in ("noc", USER)] == [403, 200]


def test_live_page_has_new_locations_and_says_when_it_is_a_standby_s(fabric, tab):
    lab = fabric(TREE)
    (names := lab.dir / "names").write_text("")
    sm, port = start_with_api(lab, "node_name_map: names\npriority: 5\n")
    sm.wait_up()
    tab.open(live(port) + "#find=rack")
    names.write_text(f'0x{lab.switches[0][2:]} "s0" # location: rack <b>14\n')
    sm.ask("reload")
    tab.wait_text("details", "rack <b>14")
    assert not tab.text("alarm")

    standby, port = start_with_api(lab, host=3)
    standby.wait_log("standing by")
    tab.open(live(port))
    tab.wait_text("alarm", "is a standby")


def test_findings_have_addresses_and_markup_stays_text(fabric, tab):
    tree = shapes.build(TREE)
    tree.hosts[5].name, tree.switches[2].name, tree.switches[4].name = MARKUP
    lab = fabric(tree)
    sm, port = start_with_api(lab)
    sm.wait_up()
    lab.unlink(lab.hosts[5])
    sm.wait_log("link down")
    assert sm.ask("report")["file"] == "fabric.html"
    for page in ((lab.dir / "fabric.html").as_uri(), live(port)):
        tab.open(page + "#find=script")
        assert "2 matches" in tab.text("results") and MARKUP[1] in tab.text("results")
        assert MARKUP[2] in tab.text("busiest")
        tab.click_on("#findings a[href*='finding=']")
        tab.open(page + tab.value("location.hash"))
        assert MARKUP[0] in title(tab) and "Check the power" in tab.text("details")
        assert tab.value("document.images.length + ' ' + document.title").startswith("0 Fabric")


@pytest.mark.parametrize("shape", ["pair", "ft3:8", "torus:4,4,1,1"])
def test_page_of_a_file_shows_the_selected_node(saved, tab, shape):
    fabric = shapes.build(shape)
    node = (fabric.switches or fabric.hosts)[0]
    tab.open(f"{saved(fabric.text())}#node={node.guid:#018x}")
    assert re.search(rf"host adapters\s+{len(fabric.hosts)}\b", tab.text("totals"))
    assert tab.text("details").count("4x HDR") == len(node.ports)


def test_slow_cables_are_those_of_plan(build, saved, tab):
    text = "".join(line.replace("4xHDR", "4xEDR") if re.search(r'"h[13] ', block) and
                   (block.count("\n[") == 1 or re.search(r'"h[13] ', line)) else line
                   for block in re.split(r"(?<=\n\n)", shapes.build(TREE).text())
                   for line in block.splitlines(True))
    plan = subprocess.run([build.ibsmctl, "plan", "-"], input=text, text=True,
                          capture_output=True).stdout
    tab.open(saved(text))
    tab.click_on("#legend a")
    assert plan.count("4x EDR, not 4x HDR") == 2
    assert re.findall(r"(h\d) HCA-1\s+4x EDR\s+slow", tab.text("results")) == ["h1", "h3"]


def test_pointer_search_and_keyboard(saved, tab):
    tree = shapes.build("ft2:12,2,2")
    for spine in tree.switches[12:]:
        spine.name = "spine"
    page = saved(re.sub(r'("h7 HCA-1"(?:\n\[1\].*?)? lid) 0', r"\1 77", tree.text()))
    tab.open(page + "#find=spine")
    assert len(set(re.findall(r"spine #\w+", tab.text("results")))) == 2

    tab.click(*place(tab, "s10"), times=2)
    assert title(tab) == "s10" and tab.value("drawing.zoom") > 1
    assert tab.value("byId('search').value") == "spine" and "2 matches" in tab.text("results")
    for button in ("out", "in", "in"):
        tab.click_on(f"#zoom-{button}")
    x, y = place(tab, "s10")
    assert tab.value(f"document.elementFromPoint({x}, {y}).id") == "fabric"
    tab.click(x, y - 60, times=2)
    assert title(tab) == "s10"

    tab.click_on("#reset")
    tab.click(*on_screen(tab, """drawing.lines.filter((l) => l.cable.ends.some((end) =>
        end.node.name === "s0" && end.port === 3)).map(({ points: [a, b] }) =>
        [0.8 * a[0] + 0.2 * b[0], 0.8 * a[1] + 0.2 * b[1]])[0]"""))
    tab.open(page + tab.value("location.hash"))
    assert re.fullmatch(r"s0 port 3 ↔ spine #\w+ port 1", title(tab))

    guid = f"{tree.hosts[7].guid + 1:016x}"  # of its port
    for words in (f"0x{guid}", ":".join(re.findall("....", guid)), "lid 77", "lid 0x4d"):
        tab.press("/", *words)
        assert title(tab) == "h7 HCA-1"
        tab.press("Enter")
    tab.press("Tab", "Enter")
    assert tab.value("document.activeElement.closest('aside').id") == "details"


def test_narrow_window_shows_results_and_selection(saved, tab):
    tab.open(saved(shapes.build("ft3:8").text()), 400, 700)
    tab.press("/", "h", "1")
    assert in_window(tab, "results")
    tab.click_on("#results a")
    assert in_window(tab, "details")
    assert tab.value("document.documentElement.scrollWidth") <= 400


def test_landscape_printout_has_every_port_and_the_legend(saved, tab):
    tree = shapes.build("ft2:2,1,40")
    tab.open(f"{saved(tree.text())}#node={tree.switches[0].guid:#018x}")
    text = subprocess.run(["pdftotext", "-layout", "-", "-"], input=tab.pdf(landscape=True),
                          capture_output=True, check=True).stdout.decode()
    assert len(re.findall(r"(?m)^\s*\d+ .* port \d+ +4x HDR", text)) == 41
    assert "Host pairs routed" in text
