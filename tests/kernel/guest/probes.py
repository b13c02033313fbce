"""Steady pings and path queries, which run in the background and measure what they suffer."""

import contextlib
import json
import os
import select
import socket
import struct
import threading
import time

from .host import Host
from .rdma_cm import route
from .traffic import ECHO4

PING_EVERY_S = 0.01  # ping(8) would round this up to 16 ms


def longest_gap_ms(times: list[float]) -> int:
    """Between any two of the times, or from the last until now."""
    return round(1000 * max(b - a for a, b in zip(times, [*times[1:], time.monotonic()])))


class PingStream:
    """Echo requests from a process of their own, so that the scenario cannot delay them."""

    def __init__(self, host: Host, target: str) -> None:
        self.pipe, far_end = socket.socketpair()
        with far_end, host.open_socket(socket.AF_INET, socket.IPPROTO_ICMP) as pinger:
            self.pid = os.fork()
            if not self.pid:
                try:
                    far_end.send(json.dumps(self.run(pinger, target, far_end)).encode())
                finally:
                    os._exit(0)

    @staticmethod
    def run(pinger: socket.socket, target: str, stop: socket.socket) -> dict[str, int]:
        sent, due, times, answered = 0, time.monotonic(), [time.monotonic()], set()
        while True:
            ready = select.select([pinger, stop], [], [], max(0, due - time.monotonic()))[0]
            with contextlib.suppress(OSError):  # a ping that cannot be sent counts as lost
                if pinger in ready:
                    answered.add(struct.unpack_from("I", pinger.recv(64), 8)[0])
                    times.append(time.monotonic())
                elif ready:
                    break
                else:
                    sent, due = sent + 1, max(due + PING_EVERY_S, time.monotonic())
                    pinger.sendto(struct.pack("B7xI", ECHO4, sent), (target, 0))
        answered.add(sent)  # the last may be on its way
        return {"sent": sent, "lost": sent - len(answered), "gap_ms": longest_gap_ms(times)}

    def stop(self) -> dict[str, int]:
        with self.pipe:
            self.pipe.send(b"x")
            os.waitpid(self.pid, 0)
            return dict(json.loads(self.pipe.recv(4096)))


class PathQueries(threading.Thread):
    """Has a host's kernel ask for a path every 50 ms, and give up on each after 200 ms."""

    def __init__(self, source: Host, target: Host) -> None:
        super().__init__(daemon=True)
        self.source, self.target = source, target
        self.answered, self.failures, self.running = [time.monotonic()], 0, True
        self.start()

    def run(self) -> None:
        while self.running:
            if route(self.source, self.target.ip4, timeout_ms=200):
                self.answered.append(time.monotonic())
            else:
                self.failures += 1
            time.sleep(0.05)

    def stop(self) -> dict[str, int]:
        self.running = False
        self.join()
        return {"answered": len(self.answered) - 1, "failed": self.failures,
                "gap_ms": longest_gap_ms(self.answered)}
