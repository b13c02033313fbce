"""The SA's clients, on the kernel's MAD layer and RMPP."""

from .. import fabric
from ..files import LOGS
from ..lab import Lab
from ..manager import run
from ..sa_client import CLASS_PORT_INFO, GET, GET_TABLE, NODE_RECORD, PATH_RECORD, SaClient
from ..steps import bring_up, prove_service, wait_for_links
from .registry import scenario

PORT_IN_SERVICE, PORT_OUT_OF_SERVICE = 64, 65
WELL_KNOWN_SA_GID = "fe80::200:0:0:2"


def check_addresses(lab: Lab, client: SaClient) -> None:
    own_gid = "fe80::" + ":".join(lab.h1.guid[i:i + 4] for i in range(2, 18, 4))
    for sl, gid in (3, ""), (0, own_gid), (0, WELL_KNOWN_SA_GID):
        for method, attribute in (GET, CLASS_PORT_INFO), (GET_TABLE, NODE_RECORD):
            client.send(method, attribute, sl=sl, gid=gid)
            lab.check(f"method {method:#x} on SL {sl} to {gid or 'the LID'}", client.answer())


def check_reports(lab: Lab, subscriber: SaClient) -> None:
    for trap in PORT_IN_SERVICE, PORT_OUT_OF_SERVICE:
        lab.check(f"subscription to trap {trap}", subscriber.subscribe(trap))
    for verb, trap in ("pull", PORT_OUT_OF_SERVICE), ("plug", PORT_IN_SERVICE):
        fabric.control(f"{verb} h6")
        seen = subscriber.traps(4)
        lab.check(f"one Report of trap {trap}", seen == [trap], seen)


def all_paths(client: SaClient) -> bytes:
    client.send(GET_TABLE, PATH_RECORD, timeout_ms=30000, retries=0)
    return client.answer()


@scenario()
def sa_clients(lab: Lab) -> None:
    """Requests with a GRH or another SL, Reports, and a client that retries or vanishes."""
    manager = bring_up(lab)
    client, subscriber = SaClient(lab.h4), SaClient(lab.h3)
    check_addresses(lab, client)
    check_reports(lab, subscriber)

    table = all_paths(client)
    client.send(GET_TABLE, PATH_RECORD, timeout_ms=4, retries=3)
    while client.receive(10):
        pass
    client.send(GET_TABLE, PATH_RECORD)
    for verb in "pull", "plug":
        fabric.control(f"{verb} h4")
        subscriber.traps(12)
    client.receive(0.1)
    wait_for_links(lab, "return")
    again = all_paths(client)
    lab.check("the table comes again", table and len(again) == len(table), len(again))
    prove_service(lab, "after", manager, lab.hosts)


@scenario()
def loss(lab: Lab) -> None:
    """5% of MADs are lost during bring-up, and 2% during RMPP transfers."""
    fabric.lose_mads(5)
    manager = bring_up(lab)
    fabric.lose_mads(2)
    counts = lab.figures["records"] = [
        run("saquery", "-C", lab.h4.device, "-t", "30000", "PIR").stdout.count("Record dump")
        for _ in range(10)]
    lab.check("most tables arrive, and those whole",
              counts.count(0) <= 3 and len(set(counts) - {0}) == 1, counts)
    fabric.lose_mads(0)
    prove_service(lab, "after", manager, lab.hosts)


@scenario()
def osmtest(lab: Lab) -> None:
    """OpenSM's own test suite, which also sends requests by RMPP."""
    bring_up(lab)
    for flow in "c", "v", "s", "e", "m", "a":
        done = run("osmtest", "-g", lab.h4.guid, "-i", "/run/inventory", "-f", flow,
                   "-l", f"{LOGS}/osmtest-{flow}.log")
        lab.check(f"osmtest -f {flow}", "PASS" in done.stdout, done.stdout[-200:])
