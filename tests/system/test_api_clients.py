"""The requests of UFM's clients, as their source makes them, through a standby.

Each request and reply is also held against the OpenAPI description.
"""

import json
import re

import pytest

from lab.api import Client, start_with_api
from lab.build import ROOT
from test_api import BY_PASSWORD, BY_TOKEN, curl
from test_policy import keys, port_guids

DESCRIPTION = json.loads((ROOT / "opensm/api/openapi.json").read_text())
TYPES = {"object": dict, "array": list, "string": str, "boolean": bool, "integer": int,
         "number": (int, float)}
CLOSED = "partitions:\n- {name: Default, ipoib: true, members: {all: limited}}\n"
PKEYS = "/ufmRest/resources/pkeys"


def resolve(part):
    if "$ref" not in part:
        return part
    kind, name = part["$ref"].split("/")[2:]
    return DESCRIPTION["components"][kind][name]


def fits(value, schema):
    schema = resolve(schema)
    if "oneOf" in schema:
        return any(fits(value, choice) for choice in schema["oneOf"])
    if not isinstance(value, TYPES[schema["type"]]) or value not in schema.get("enum", [value]):
        return False
    if isinstance(value, list):
        return all(fits(item, schema["items"]) for item in value)
    if not isinstance(value, dict):
        return True
    parts = {key: schema.get("properties", {}).get(key, schema.get("additionalProperties", True))
             for key in value}
    return set(schema.get("required", [])) <= set(value) and all(
        part if isinstance(part, bool) else fits(value[key], part) for key, part in parts.items())


def schema_of(part):
    return resolve(part)["content"]["application/json"]["schema"]


class Site:
    def __init__(self, lab, yaml):
        self.lab = lab
        self.master = start_with_api(lab, yaml + "priority: 9\n")[0].wait_up()
        self.port = start_with_api(lab, yaml, host=4)[1]
        self.master.wait_log("is in step")
        self.client = Client(self.port)
        self.guids = [guid.removeprefix("0x") for guid in port_guids(lab)]

    def ask(self, method, target, body=None, status=200):
        found, reply = self.client.request(method, target, body)
        assert found == status, reply
        path = target.split("?")[0].rstrip("/").replace("/ufmRestV3", "/ufmRest")
        operation = next(methods[method.lower()] for name, methods in DESCRIPTION["paths"].items()
                         if method.lower() in methods
                         and re.fullmatch(re.sub(r"{\w+}", "[^/]+", name), path))
        responses = operation["responses"]
        assert fits(reply, schema_of(responses["default" if status >= 400 else str(status)]))
        assert "requestBody" not in operation or fits(body, schema_of(operation["requestBody"]))
        return reply

    def keys(self, host):
        return keys(self.lab, host).replace(" 0x0000", "")


@pytest.fixture(scope="module")
def site(shared_fabric):
    return Site(shared_fabric("star:5"), CLOSED)


def test_ib_kubernetes(site):
    """It accepts only 200, pads P_Keys, and puts colons into the GUIDs of a reply by position."""
    absent = "020000000000002a"
    assert site.ask("GET", "/ufmRest/app/ufm_version")["ufm_release_version"]
    for _ in range(2):  # it repeats what it is unsure of
        site.ask("POST", PKEYS, {"pkey": "0x00AB", "index0": True, "ip_over_ib": True,
                                 "membership": "full", "guids": [absent, site.guids[1]]})
    assert site.keys(1) == "0x80ab 0x7fff"
    in_use = site.ask("GET", PKEYS + "/?guids_data=true")
    assert {member["guid"] for member in in_use["0xab"]["guids"]} == {absent, site.guids[1]}
    for pkey in ("0x00AB", "0x00AB", "0x00AC"):
        site.ask("POST", "/ufmRest/actions/remove_guids_from_pkey",
                 {"pkey": pkey, "guids": [site.guids[1]]})
    assert site.keys(1) == "0x7fff"


def is_secure(site):
    """The check of NVIDIA's bare-metal controller."""
    config = site.ask("GET", "/ufmRestV3/app/smconf")
    default = site.ask("GET", "/ufmRestV3/resources/pkeys/0x7fff?guids_data=true&qos_conf=true")
    return (int(config["m_key"], 0) != 0 and config["m_key_per_port"]
            and 1 not in (int(config["sm_key"], 0), int(config["sa_key"], 0))
            and default["membership"] == "limited")


def test_infra_controller(site):
    pkeys = "/ufmRestV3/resources/pkeys"
    assert not is_secure(site)
    ports = site.ask("GET", "/ufmRestV3/resources/ports?sys_type=Computer")
    assert {port["guid"]: port["logical_state"] for port in ports} == dict.fromkeys(site.guids,
                                                                                    "Active")
    site.ask("GET", pkeys + "/0x31a?guids_data=true", status=404)
    site.ask("POST", pkeys, {"pkey": "0x31a", "ip_over_ib": True, "membership": "full",
                             "index0": True, "guids": [site.guids[2]]})
    assert site.keys(2) == "0x831a 0x7fff"
    for qos in ({"mtu_limit": 4, "service_level": 0, "rate_limit": 200.0},
                {"mtu_limit": 2, "service_level": 3, "rate_limit": 2.5}):
        site.ask("PUT", pkeys + "/qos_conf", {"pkey": "0x31a", **qos})
        assert site.ask("GET", pkeys + "?qos_conf=true")["0x31a"]["qos_conf"] == qos
    assert site.ask("GET", pkeys + "/0x31a?guids_data=true&qos_conf=true") == {
        "partition": "pkey-0x031a", "ip_over_ib": True, "qos_conf": qos,
        "guids": [{"guid": site.guids[2], "index0": True, "membership": "full"}]}
    site.ask("POST", "/ufmRestV3/actions/remove_guids_from_pkey",
             {"pkey": "0x31a", "guids": [site.guids[2]]})
    assert site.keys(2) == "0x7fff"


def test_infra_controller_finds_a_secured_fabric_secure(fabric):
    secured = Site(fabric("star:5"),
                   CLOSED + f"m_key_per_port: true\nm_key_secrets: {'5ec1' * 16}\n"
                   "sm_key: 0x5ec2\nsa_key: 0x5ec3\n")
    assert is_secure(secured)
    for target in ("/ufmRest/app/smconf", "/ibsmd/v1/status"):
        assert not re.search("5ec[123]", json.dumps(secured.ask("GET", target)))


def test_networking_mlnx_baremetal(site):
    """It writes flags as Python does, and takes 404 to a DELETE as done."""
    def members(*hosts):
        return {"guids": [site.guids[host] for host in hosts], "ip_over_ib": True, "index0": False,
                "membership": "limited", "pkey": "0x20"}

    site.ask("POST", PKEYS + "/", members(1, 2))
    site.ask("PUT", PKEYS, members(2, 3))
    assert [site.keys(host) for host in (1, 3)] == ["0x7fff", "0x7fff 0x0020"]
    assert "0x20" in site.ask("GET", PKEYS + "?guids_data=False")
    site.ask("DELETE", f"{PKEYS}/0x20/guids/{site.guids[2]},{site.guids[3]}")
    assert site.ask("GET", PKEYS + "/0x20?guids_data=True")["guids"] == []
    site.ask("DELETE", PKEYS + "/0x20")
    site.ask("DELETE", PKEYS + "/0x20", status=404)


def test_networking_mlnx(site):
    def send(method, path, body):
        job = site.ask(method, "/ufmRestV3/cloudx/" + path, body, status=202)
        assert site.ask("GET", "/ufmRestV3/" + job.strip("/"))["Status"] == "Completed"

    network = {"id": "c13bba05-eb07-45ba-ace2-765706b2d701", "name": "tenant", "mtu": 1500,
               "provider:network_type": "vlan", "provider:segmentation_id": 48,
               "provider:physical_network": "ib", "network_qos_policy": None}
    client_id = "ff:00:00:00:00:00:02:00:00:02:c9:00:" + ":".join(re.findall("..", site.guids[3]))
    port = {"id": "72c56c48-e9b8-4dcf-b3a7-0813bb3bd839", "network_id": network["id"],
            "binding:host_id": "node3", "binding:vnic_type": "baremetal", "binding:profile": {},
            "device_owner": "compute:nova", "network_qos_policy": None,
            "extra_dhcp_opts": [{"opt_name": "client-id", "opt_value": client_id, "ip_version": 4}]}

    send("POST", "Network", network)
    send("POST", "Port", port)
    send("PUT", "Network/" + network["id"], network)
    send("PUT", "Port/" + port["id"], port)
    assert site.keys(3) == "0x8030 0x7fff"
    send("DELETE", "Port/" + port["id"], port)
    assert site.keys(3) == "0x7fff"
    send("DELETE", "Network/" + network["id"], network)
    assert "0x30" not in site.ask("GET", PKEYS)


def test_curl(site):
    base = f"http://127.0.0.1:{site.port}"
    assert curl(base + PKEYS + "/add", *BY_PASSWORD, "-d", '{"pkey": "0x40"}')[0] == 200
    assert curl(base + PKEYS, *BY_PASSWORD, "-d",
                f'{{"pkey": "0x40", "guids": ["{site.guids[1]}"], "index0": true}}')[0] == 200
    assert site.keys(1) == "0x8040 0x7fff"
    site.master.wait_log("admin from 127.0.0.1")
    status, body = curl(base + PKEYS, *BY_PASSWORD, "-d", '{"pkey": "0x40", "guids": ["h1"]}')
    assert status == 400 and "h1" in json.loads(body)["error"]
    assert curl(base + "/ufmRestV3/resources/pkeys/0x40", *BY_TOKEN, "-X", "DELETE")[0] == 200
    assert site.keys(1) == "0x7fff"


def test_jobs_and_status(site):
    assert site.ask("GET", "/ibsmd/v1/openapi.json") == DESCRIPTION
    assert site.ask("GET", "/ibsmd/v1/local-status")["state"] == "standby"
    site.ask("PUT", "/ibsmd/v1/jobs/train-7", {"hosts": "h[1-3]"})
    assert site.ask("GET", "/ibsmd/v1/jobs") == site.master.ask("jobs") != []
    site.ask("PUT", "/ibsmd/v1/jobs/other", {"hosts": "h[1-"}, status=400)
    site.ask("DELETE", "/ibsmd/v1/jobs/train-7")
    assert site.ask("GET", "/ibsmd/v1/jobs") == []
