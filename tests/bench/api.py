#!/usr/bin/python3
"""Times changes of tenants: single ones after a pause, and those of 20 HTTP clients at once.

Usage: tests/bench/api.py [FABRIC]

A standby is in step throughout. Each figure is taken with few tenants and then beside 2,000 of 50
members. HTTP uses a password. The time of ibsmctl includes its start, and finding a host by name.
The SMPs are all that the master sends meanwhile, so the median leaves out its light sweeps.
"""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

from lab import Lab, Manager, wait_for  # noqa: E402
from lab.api import Client, start_with_api  # noqa: E402

CLOSED = "partitions:\n- {name: Default, ipoib: true, members: {all: limited}}\n"
PKEYS, REMOVE = "/ufmRest/resources/pkeys", "/ufmRest/actions/remove_guids_from_pkey"
CLIENTS, ROUNDS = 20, 50
SINGLES, PAUSE_S = 15, 0.25
TENANTS, MEMBERS = 2000, 50
FIRST_POOL_GUID, FIRST_OTHER_PKEY = 0x0200000000000000, 0x100


def change(client: Client, path: str, pkey: int, guids: list[str]) -> None:
    body: dict[str, object] = {"pkey": hex(pkey), "guids": guids}
    if path == PKEYS:
        body["index0"] = True
    status, reply = client.request("POST", path, body)
    if status != 200:
        raise RuntimeError(reply)


def measure_singles(master: Manager, add: Callable[[str], object], hosts: list[str]) -> str:
    times_ms, smps = [], []
    for host in hosts[::max(1, len(hosts) // SINGLES)][:SINGLES]:
        time.sleep(PAUSE_S)
        before, start = master.counters(), time.monotonic()
        add(host)
        times_ms.append((time.monotonic() - start) * 1000)
        after = master.counters()
        smps.append(sum(after[kind] - before[kind] for kind in ("gets", "sets")))
    master.ask("partition", "remove", "0x1", *hosts)
    return f"{statistics.median(times_ms):9.2f} {max(times_ms):8.2f} {statistics.median(smps):5.0f}"


def move_in_and_out(port: int, pkey: int, guids: list[str]) -> None:
    client = Client(port)
    for turn in range(ROUNDS):
        for path in (PKEYS, REMOVE):
            change(client, path, pkey, [guids[turn % len(guids)]])


def measure_http(master: Manager, port: int, guids: list[str]) -> str:
    client = Client(port)
    for pkey in range(1, CLIENTS + 1):
        change(client, PKEYS, pkey, [])
    singles = measure_singles(master, lambda guid: change(client, PKEYS, 1, [guid]), guids)
    mark = master.mark()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(lambda i: move_in_and_out(port, i + 1, guids[i::CLIENTS]), range(CLIENTS)))
    count, took_s = 2 * ROUNDS * CLIENTS, time.monotonic() - mark["at"]
    return f"{singles} {count / took_s:10.0f} {master.since(mark)['cpu_s'] / count * 1000:12.2f}"


def measure_console(master: Manager, names: list[str]) -> str:
    return measure_singles(
        master, lambda name: master.ask("partition", "add", "0x1", name, "--index0"), names)


def add_other_tenants(port: int) -> None:
    client = Client(port)
    for tenant in range(TENANTS):
        first = FIRST_POOL_GUID + tenant * MEMBERS
        change(client, PKEYS, FIRST_OTHER_PKEY + tenant,
               [f"{guid:016x}" for guid in range(first, first + MEMBERS)])


def main() -> None:
    with Lab(sys.argv[1] if sys.argv[1:] else "ft3:36") as lab:
        master, port = start_with_api(lab, CLOSED + "priority: 9\n")
        master.wait_up()
        standby, standby_port = start_with_api(lab, CLOSED, host=-1)
        master.wait_log("is in step")
        wait_for(lambda: "engine" in standby.ask("status")["routing"], "the standby's tables")
        ports = master.ask("ports", "--type", "host")[1:-1]
        guids = [row["port_guid"] for row in ports]
        names = [row["node"].split()[0] for row in ports]
        print(f"{'':36} median ms  most ms  SMPs  changes/s  CPU ms each")
        for title in ("few tenants", f"{TENANTS} tenants"):
            for way, used in (("HTTP", port), ("HTTP via the standby", standby_port)):
                print(f"{title + ', ' + way:36}", measure_http(master, used, guids), flush=True)
            print(f"{title + ', ibsmctl':36}", measure_console(master, names), flush=True)
            if title == "few tenants":
                add_other_tenants(port)
        if master.log().count("is in step") != 1:
            sys.exit("the standby fell out of step")


if __name__ == "__main__":
    main()
