"""Paths to other subnets: saquery gets from ibsmd what it gets from OpenSM."""

import re

from lab import shapes

DESTINATIONS = ["fec0:0:0:2::7", "fec0:0:0:3::8", "fec0:0:0:4::9", "fec0:0:0:5::a"]


def with_routers(folder):
    """Two of the hosts become routers. Gives the file, and their port GUIDs in order."""
    built = shapes.Fabric()
    shapes.two_level_tree(built, 2, 2, 3)
    built.number()
    text = built.text()
    for router in built.hosts[2], built.hosts[4]:
        text = text.replace(f"caguid={router.guid:#x}\nCa", f"rtguid={router.guid:#x}\nRt")
        text = text.replace(router.id, f"R{router.id[1:]}")
    (folder / "routers.topo").write_text(text)
    return folder / "routers.topo", sorted(built.hosts[i].guid + 1 for i in (2, 4))


def paths(lab):
    """For each destination the record, with GUIDs in the place of LIDs."""
    nodes = re.findall(r"\slid\.+(\d+).*?port_guid\.+(\w+).*?Description\.+(\w+)",
                       lab.run("saquery", "NR"), re.S)
    guids = {lid: guid for lid, guid, _ in nodes}
    source, = (lid for lid, _, name in nodes if name == "h1")
    texts = [lab.run("saquery", "PR", "--slid", source, "--dgid", gid) for gid in DESTINATIONS]
    return [re.sub(r"([ds]lid\.+)(\d+)", lambda at: at[1] + guids[at[2]], text) for text in texts]


def test_prefix_routes_agree_with_opensm(fabric, tmp_path):
    topology, (low, high) = with_routers(tmp_path)
    routes = tmp_path / "prefix-routes.conf"
    routes.write_text(f"fec0000000000002 {high:#x}\n0xfec0000000000003 *\n"
                      "fec0000000000004 0x1234  # absent\n")
    ours, theirs = fabric(topology), fabric(topology)
    config = tmp_path / "opensm.conf"  # ibsim starts a router at SDR, which OpenSM would raise
    config.write_text(f"prefix_routes_file {routes}\nforce_link_speed 0\n")
    sm = ours.ibsmd("-F", str(config)).wait_up()
    theirs.opensm("-F", str(config)).wait_up()

    named, any_router, absent, unrouted = found = paths(ours)
    expected = paths(theirs)
    expected[1] = expected[1].replace(f"{high:#018x}", f"{low:#018x}")  # it may pick either
    assert found == expected
    assert f"{high:#018x}" in named and f"{low:#018x}" in any_router
    assert re.search(r"hop_flow_raw\.+0xFF\n", named) and DESTINATIONS[0] in named
    assert not absent and not unrouted

    routes.write_text(f"* {high:x}\n")
    assert sm.ctl("reload").returncode == 0
    assert all(f"{high:#018x}" in path for path in paths(ours))
