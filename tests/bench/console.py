#!/usr/bin/python3
"""Times ibsmctl, the SA's silence under 50 console clients, and the idle cost of polling.

Usage: tests/bench/console.py commands|clients|page|idle [FABRIC]
"""

import http.client
import select
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

from lab import Lab, Manager  # noqa: E402
from lab.api import TOKEN, start_with_api  # noqa: E402

# In order: the first `balance` has the routes surveyed, and `undrain` follows `drain`.
COMMANDS = ("version", "counters poll", "sms", "status", "doctor", "doctor --topology {dump}",
            "events", "nodes", "nodes h1", "ports", "ports --json", "links", "links --problems",
            "counters", "path h0 h1", "routes s0", "balance", "groups", "members 0xc000",
            "partitions", "partitions default", "services", "config show", "metrics",
            "metrics --json", "metrics --brief", "topology", "topology --json", "topology dot",
            "topology slurm", "report -o -", "topology --from {dump}", "report -o - --from {dump}",
            "plan {dump}", "plan {dump} --fail {spine}", "reload --dry-run", "reload", "sweep s0",
            "counters clear s0 1", "port reset h1", "drain {spine}", "undrain {spine}", "rebalance",
            "sweep", "job start j h[0-255]", "doctor --job j", "doctor --hosts {all}",
            "doctor --job j --since 1h", "top", "top --job j", "top --since 1h", "nodes h[0-63]*",
            "nodes {all}", "changes", "event-types", "metrics --traffic switches",
            "topology slurm-yaml", "inventory", "inventory nodes", "inventory cables")
RUNS = 3
SLOW_S = 0.5  # a command that takes longer is not run again
LOADS = ("ports", "links", "metrics", "doctor", "topology", "top", "changes")
SPELL_S = 3
IDLE_S = 20


def run_command(sm: Manager, words: list[str]) -> tuple[float, float, float]:
    """The seconds that it took, those of CPU in the daemon, and the bytes that it printed."""
    with open(sm.dir / "printed", "w") as out:
        cpu_s, start = sm.cpu_s(), time.monotonic()
        done = subprocess.run([sm.lab.build.ibsmctl, *words], stdout=out,
                              env=sm.lab.plain_env | sm.env)
        took_s = time.monotonic() - start
    if done.returncode > 1:  # 1 is an answer that is bad news
        done.check_returncode()
    return took_s, sm.cpu_s() - cpu_s, (sm.dir / "printed").stat().st_size


def time_commands(sm: Manager) -> None:
    print(f"{'':28} first ms   best ms  in ibsmd  MB printed  ibsmd's peak MB ({sm.peak_mb():.1f})")
    for command in COMMANDS:
        words = command.format(dump=sm.lab.topology, spine=sm.lab.names[sm.lab.spines[0]],
                               all=f"h[0-{len(sm.lab.hosts) - 1}]").split()
        runs = [run_command(sm, words)]
        while len(runs) < RUNS and runs[0][0] < SLOW_S:
            runs.append(run_command(sm, words))
        took_s, cpu_s, size = min(runs)
        print(f"{command:28} {runs[0][0] * 1000:8.1f} {took_s * 1000:9.1f} {cpu_s * 1000:9.1f} "
              f"{size / 1e6:11.2f} {sm.peak_mb():8.1f}", flush=True)


def silence_ms(sm: Manager, readers: int, deaf: int) -> float:
    """Readers take replies as fast as they come; the deaf never read."""
    watcher = sm.lab.watch()
    clients = [socket.socket(socket.AF_UNIX) for _ in range(readers + deaf)]
    for index, client in enumerate(clients):
        client.connect(str(sm.dir / "console.sock"))
        client.sendall(f'{{"command":"{LOADS[index % len(LOADS)]}"}}\n'.encode() * 1000)
        client.setblocking(False)
    until = time.monotonic() + SPELL_S
    while time.monotonic() < until:
        for client in select.select(clients[:readers], [], [], 0.1)[0]:
            client.recv(1 << 20)
    silence_s = watcher.longest_silence_s()
    for client in clients:
        client.close()
    return silence_s * 1000


def time_silence(sm: Manager) -> None:
    sm.lab.check(compare=False)
    sm.ctl("counters", "poll")
    for readers, deaf in [(0, 0), (35, 15)] * 3:
        longest_ms = silence_ms(sm, readers, deaf)
        print(f"{readers + deaf:2} clients: SA silent {longest_ms:5.1f} ms at most "
              f"(it is asked every 5); peak {sm.peak_mb():.0f} MB")


def time_page(sm: Manager, port: int) -> None:
    """What the live page asks for, one request after another with no pause."""
    sm.lab.check(compare=False)
    sm.ask("job", "start", "j", "h[0-255]")
    sm.ctl("counters", "poll")
    connection = http.client.HTTPConnection("127.0.0.1", port)
    for path in ("", "losses", "topology", "doctor", "top", "doctor?job=j", "top?job=j"):
        watcher, cpu_s, until = sm.lab.watch(), sm.cpu_s(), time.monotonic() + SPELL_S
        sizes = []
        while path and time.monotonic() < until:
            connection.request("GET", f"/page/{path}", None, {"Authorization": f"Bearer {TOKEN}"})
            sizes.append(len(connection.getresponse().read()))
        time.sleep(max(0, until - time.monotonic()))
        cost_ms = (sm.cpu_s() - cpu_s) * 1000 / max(1, len(sizes))
        print(f"{path or 'no request':14} {cost_ms:6.1f} ms in ibsmd, "
              f"{max(sizes, default=0) / 1e6:5.2f} MB; "
              f"SA silent {watcher.longest_silence_s() * 1000:5.1f} ms at most", flush=True)


def time_idling(sm: Manager) -> None:
    time.sleep(2)
    cpu_s = sm.cpu_s()
    time.sleep(IDLE_S)
    print(f"idle: {(sm.cpu_s() - cpu_s) / IDLE_S:.2%} of a core; {sm.ask('status')['counters']}")


def main() -> None:
    scenarios = {"commands": time_commands, "clients": time_silence, "idle": time_idling}
    if len(sys.argv) < 2 or sys.argv[1] not in (*scenarios, "page"):
        sys.exit(__doc__)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the lab ends its processes
    with Lab(sys.argv[2] if len(sys.argv) > 2 else "ft3:36") as lab:
        if sys.argv[1] == "page":
            sm, port = start_with_api(lab)
            time_page(sm.wait_up(), port)
        else:
            scenarios[sys.argv[1]](lab.ibsmd().wait_up())


if __name__ == "__main__":
    main()
