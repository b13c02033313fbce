#!/usr/bin/python3
"""Times changes of tenants by HTTP, with a password: one at a time, and from 20 clients at once.

Usage: tests/bench/api.py [FABRIC]

A standby is in step throughout. Each figure is taken with no other tenant and then beside 2,000
tenants of 50 members, from the master's port and from the standby's.
"""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

from lab import Lab, Manager, wait_for  # noqa: E402
from lab.api import Client, start_with_api  # noqa: E402

CLOSED = "partitions:\n- {name: Default, ipoib: true, members: {all: limited}}\n"
PKEYS, REMOVE = "/ufmRest/resources/pkeys", "/ufmRest/actions/remove_guids_from_pkey"
CLIENTS, ROUNDS = 20, 50
TENANTS, MEMBERS = 2000, 50
FIRST_POOL_GUID, FIRST_OTHER_PKEY = 0x0200000000000000, 0x100


def change(client: Client, path: str, pkey: int, guids: list[str]) -> float:
    """Returns the seconds that it took."""
    body: dict[str, object] = {"pkey": hex(pkey), "guids": guids}
    if path == PKEYS:
        body["index0"] = True
    start = time.monotonic()
    status, reply = client.request("POST", path, body)
    if status != 200:
        raise RuntimeError(reply)
    return time.monotonic() - start


def move_in_and_out(port: int, pkey: int, guids: list[str]) -> list[float]:
    """Returns the seconds that each addition took."""
    client, times = Client(port), []
    for turn in range(ROUNDS):
        times.append(change(client, PKEYS, pkey, [guids[turn % len(guids)]]))
        change(client, REMOVE, pkey, [guids[turn % len(guids)]])
    return times


def measure(title: str, master: Manager, port: int, guids: list[str]) -> None:
    for pkey in range(1, CLIENTS + 1):
        change(Client(port), PKEYS, pkey, [])
    mark = master.mark()
    times = move_in_and_out(port, 1, guids)
    alone, mark = master.since(mark), master.mark()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(lambda i: move_in_and_out(port, i + 1, guids[i::CLIENTS]), range(CLIENTS)))
    count, took_s = 2 * ROUNDS * CLIENTS, time.monotonic() - mark["at"]
    print(f"{title:26} {statistics.median(times) * 1000:9.2f} {max(times) * 1000:8.2f} "
          f"{(alone['gets'] + alone['sets']) / (2 * ROUNDS):5.1f} {count / took_s:10.0f} "
          f"{master.since(mark)['cpu_s'] / count * 1000:12.2f}", flush=True)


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
        guids = [row["port_guid"] for row in master.ask("ports", "--type", "host")][1:-1]
        print(f"{'':26} median ms  most ms  SMPs  changes/s  CPU ms each")
        for tenants in (0, TENANTS):
            if tenants:
                add_other_tenants(port)
            measure(f"{tenants} tenants, master", master, port, guids)
            measure(f"{tenants} tenants, standby", master, standby_port, guids)
        if master.log().count("is in step") != 1:
            sys.exit("the standby fell out of step")


if __name__ == "__main__":
    main()
