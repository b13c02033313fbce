"""rdma_cm, driven through the kernel's device. The layouts are those of <rdma/rdma_user_cm.h>."""

import contextlib
import ctypes
import os
import select
import socket
import struct
from typing import NamedTuple, Optional

from .host import Host

CREATE_ID, RESOLVE_IP, RESOLVE_ROUTE, GET_EVENT, JOIN_IP_MCAST, QUERY = 0, 3, 4, 12, 16, 19
ADDRESS_RESOLVED, ROUTE_RESOLVED, JOINED = 0, 2, 12
QUERY_PATH = 1
TCP_OVER_RC, UDP_OVER_UD = (0x106, 2), (0x111, 4)  # a port space and a type of queue pair
REPLY_BYTES = 512


class Path(NamedTuple):
    dlid: int
    slid: int
    hop_limit: int
    pkey: int
    sl: int
    mtu: int
    rate: int


def sockaddr(text: str) -> bytes:
    if ":" in text:
        return struct.pack("H6x16s4x", socket.AF_INET6, socket.inet_pton(socket.AF_INET6, text))
    return struct.pack("H2x4s20x", socket.AF_INET, socket.inet_aton(text))


class RdmaId:
    def __init__(self, host: Host, kind: tuple[int, int] = TCP_OVER_RC) -> None:
        self.host = host
        self.reply = ctypes.create_string_buffer(REPLY_BYTES)
        self.reply_at = ctypes.addressof(self.reply)
        with host.inside():
            self.fd = os.open("/dev/infiniband/rdma_cm", os.O_RDWR | os.O_NONBLOCK)
            self.command(CREATE_ID, struct.pack("QQHB5x", 1, self.reply_at, *kind))
        self.id, = struct.unpack_from("I", self.reply.raw)

    def close(self) -> None:
        os.close(self.fd)

    def command(self, number: int, body: bytes) -> None:
        os.write(self.fd, struct.pack("IHH", number, len(body), REPLY_BYTES) + body)

    def event(self, wait_s: float) -> Optional[int]:
        if not select.select([self.fd], [], [], wait_s)[0]:
            return None
        self.command(GET_EVENT, struct.pack("Q", self.reply_at))
        return int(struct.unpack_from("I", self.reply.raw, 12)[0])

    def resolve_address(self, source: str, target: str) -> bool:
        self.command(RESOLVE_IP,
                     sockaddr(source) + sockaddr(target) + struct.pack("II", self.id, 2000))
        return self.event(5) == ADDRESS_RESOLVED

    def resolve_route(self, timeout_ms: int) -> Optional[Path]:
        try:
            self.command(RESOLVE_ROUTE, struct.pack("II", self.id, timeout_ms))
        except OSError:  # the kernel has no address for the SA
            return None
        if self.event(5 + timeout_ms / 1000) != ROUTE_RESOLVED:
            return None
        self.command(QUERY, struct.pack("QII", self.reply_at, self.id, QUERY_PATH))
        dlid, slid, hops, pkey, sl, mtu, rate = struct.unpack_from(">HHI2xHHBB", self.reply.raw, 56)
        return Path(dlid, slid, hops & 255, pkey, sl & 15, mtu & 63, rate & 63)

    def join(self, group: str) -> bool:
        if not self.resolve_address(self.host.ip4, group):
            return False
        self.command(JOIN_IP_MCAST, struct.pack("QQ28sI", self.reply_at, 0, sockaddr(group),
                                                self.id))
        return self.event(10) == JOINED


def route(host: Host, target: str, timeout_ms: int = 2000, source: str = "") -> Optional[Path]:
    """The kernel keeps no paths for rdma_cm, so this always asks the SA."""
    source = source or (host.ip6 if ":" in target else host.ip4)
    with contextlib.closing(RdmaId(host)) as rdma:
        return rdma.resolve_route(timeout_ms) if rdma.resolve_address(source, target) else None
