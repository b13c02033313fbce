"""Pings and multicast over IPoIB, repeated until they get through."""

import contextlib
import select
import socket
import time
from typing import Iterable

from .host import GROUP_PORT, Host

ECHO4, ECHO6 = 8, 128
ICMP_HEADER_BYTES = 8


def unreachable(pairs: Iterable[tuple[Host, str]], limit_s: float, size: int = 56) -> list[str]:
    """Pings from each host to its address at once; returns the pairs that get no answer."""
    waiting, end = {}, time.monotonic() + limit_s
    for host, address in pairs:
        if ":" in address:
            pinger, echo = host.open_socket(socket.AF_INET6, socket.IPPROTO_ICMPV6), ECHO6
        else:
            pinger, echo = host.open_socket(socket.AF_INET, socket.IPPROTO_ICMP), ECHO4
        waiting[pinger] = host, address, bytes([echo]).ljust(ICMP_HEADER_BYTES + size, b"\0")
    while waiting and time.monotonic() < end:
        for pinger, (_, address, request) in waiting.items():
            with contextlib.suppress(OSError):
                pinger.sendto(request, (address, 0))
        again = time.monotonic() + 0.3
        while waiting and time.monotonic() < again:
            for pinger in select.select(list(waiting), [], [], 0.05)[0]:
                with contextlib.suppress(OSError):
                    pinger.recv(4096)
                    del waiting[pinger]
                    pinger.close()
    for pinger in waiting:
        pinger.close()
    return [f"{host.name}>{address}" for host, address, _ in waiting.values()]


def deaf(sender: Host, group: str, members: dict[Host, socket.socket], limit_s: float) -> list[str]:
    """Sends to a group until each member's socket has heard; returns the hosts that never do."""
    waiting = {member: host.name for host, member in members.items()}
    while stale := select.select(list(waiting), [], [], 0)[0]:
        stale[0].recv(1)
    end = time.monotonic() + limit_s
    with sender.open_socket() as source:
        while waiting and time.monotonic() < end:
            source.sendto(b"x", (group, GROUP_PORT))
            time.sleep(0.1)
            for member in select.select(list(waiting), [], [], 0)[0]:
                del waiting[member]
    return list(waiting.values())
