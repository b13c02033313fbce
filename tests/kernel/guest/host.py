"""A host: one adapter, and a network namespace in which its IPoIB interface is ib0."""

import contextlib
import ctypes
import os
import socket
import subprocess
from typing import Iterator

from .files import read, write

CLONE_NEWNET = 0x40000000
GROUP_PORT = 5000
SETTINGS = {"ipv4/ping_group_range": "0 0", "ipv4/icmp_echo_ignore_broadcasts": "0",
            "ipv6/conf/all/keep_addr_on_down": "1"}
libc = ctypes.CDLL(None)


def present_namespace() -> int:
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


class Host:
    def __init__(self, name: str, guid: str) -> None:
        self.name, self.guid, self.number = name, guid, int(name[1:])
        self.device = f"vib{self.number}"
        self.ip4, self.ip6 = f"10.0.0.{self.number}", f"fd00::{self.number}"
        self.sysfs = f"/run/sys/{name}"
        self.outside = present_namespace()
        libc.unshare(CLONE_NEWNET)
        self.namespace = present_namespace()
        os.makedirs(self.sysfs)
        libc.mount(b"sys", self.sysfs.encode(), b"sysfs", 0, None)
        for setting, value in SETTINGS.items():
            write(f"/proc/sys/net/{setting}", value)
        libc.setns(self.outside, 0)
        self.take_interface()

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        libc.setns(self.namespace, 0)
        try:
            yield
        finally:
            libc.setns(self.outside, 0)

    def ip(self, *lines: str) -> None:
        with self.inside():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(lines), text=True, check=True)

    def take_interface(self) -> None:
        """Moves the interface of a newly registered adapter here, and brings it up."""
        name, = (name for name in os.listdir("/sys/class/net") if
                 read(f"/sys/class/net/{name}/address").replace(":", "").endswith(
                     f"{self.guid[2:]}\n"))
        subprocess.run(["ip", "link", "set", name, "name", "ib0",
                        "netns", f"/proc/{os.getpid()}/fd/{self.namespace}"], check=True)
        self.ip("link set lo up", f"address add {self.ip4}/24 dev ib0",
                f"address add {self.ip6}/64 dev ib0 nodad", "link set ib0 up")

    def restart_interface(self) -> None:
        """Empties IPoIB's caches of paths and groups, so that it has to ask the SA."""
        self.ip("link set ib0 down", "link set ib0 up")

    def net(self, attribute: str, interface: str = "ib0") -> int:
        """A number from /sys/class/net, or 0 while the interface is down or gone."""
        try:
            return int(read(f"{self.sysfs}/class/net/{interface}/{attribute}"))
        except OSError:
            return 0

    def open_socket(self, family: int = socket.AF_INET, protocol: int = 0) -> socket.socket:
        """A datagram socket that does not block, and sends to groups by ib0."""
        with self.inside():
            made = socket.socket(family, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK, protocol)
        if family == socket.AF_INET:
            made.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(self.ip4))
        return made

    def listen(self, group: str) -> socket.socket:
        """A UDP socket that is a member of an IPv4 group, which makes IPoIB join it."""
        member = self.open_socket()
        member.bind((group, GROUP_PORT))
        member.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP,
                          socket.inet_aton(group) + socket.inet_aton(self.ip4))
        return member
