"""An SA client on a host's umad device, with the kernel's RMPP. It takes Reports, too."""

import ctypes
import errno
import socket
import struct

from . import fabric
from .host import Host

SA_CLASS, SA_VERSION, RMPP_VERSION = 3, 2, 1
GET, SET, REPORT, GET_TABLE, REPORT_RESP = 0x01, 0x02, 0x06, 0x12, 0x86
CLASS_PORT_INFO, INFORM_INFO, NODE_RECORD, PATH_RECORD = 0x01, 0x03, 0x11, 0x35
QP1_QKEY = 0x80010000
MAD_BYTES = 256
ADDRESS_AT, QKEY_AT, MAD_AT = 20, 24, 64  # in struct ib_user_mad
METHOD_AT, STATUS_AT, TRAP_NUMBER_AT = 3, 4, 60  # in the MAD


class SaClient:
    def __init__(self, host: Host) -> None:
        self.host, self.tid = host, 0
        self.umad = ctypes.CDLL("libibumad.so.3")
        self.fd = self.umad.umad_open_port(host.device.encode(), 1)
        self.agent = self.umad.umad_register(self.fd, SA_CLASS, SA_VERSION, RMPP_VERSION,
                                             (ctypes.c_long * 2)(1 << REPORT))

    def send(self, method: int, attribute: int, record: bytes = b"", *, sl: int = 0, gid: str = "",
             timeout_ms: int = 1000, retries: int = 2) -> None:
        """With a GID, the request has a GRH."""
        self.tid += 1
        address = struct.pack(">IIHBxB3x16s12x", 1, QP1_QKEY,
                              fabric.state()[self.host.name]["sm_lid"], sl, bool(gid),
                              socket.inet_pton(socket.AF_INET6, gid or "::"))
        mad = struct.pack(">BBBB4xQH38x200s", 1, SA_CLASS, SA_VERSION, method, self.tid,
                          attribute, record)
        packet = ctypes.create_string_buffer(bytes(ADDRESS_AT) + address + mad)
        self.umad.umad_send(self.fd, self.agent, packet, MAD_BYTES, timeout_ms, retries)

    def receive(self, wait_s: float) -> bytes:
        """The next whole message, or nothing. A Report is acknowledged."""
        size = ctypes.c_int(MAD_BYTES)
        for wait_ms in int(1000 * wait_s), 0:  # the first try tells the size of a table
            packet = ctypes.create_string_buffer(MAD_AT + size.value)
            result = self.umad.umad_recv(self.fd, packet, ctypes.byref(size), wait_ms)
            if result != -errno.ENOSPC:
                break
        if result < 0 or self.umad.umad_status(packet):
            return b""
        mad = packet.raw[MAD_AT:MAD_AT + size.value]
        if mad[METHOD_AT] == REPORT:
            struct.pack_into("B", packet, MAD_AT + METHOD_AT, REPORT_RESP)
            struct.pack_into(">I", packet, QKEY_AT, QP1_QKEY)
            self.umad.umad_send(self.fd, self.agent, packet, MAD_BYTES, 0, 0)
        return mad

    def answer(self) -> bytes:
        """The answer to the request just sent, or nothing if it was refused or lost."""
        mad = self.receive(60)
        return mad if mad[STATUS_AT:STATUS_AT + 2] == bytes(2) else b""

    def subscribe(self, trap: int) -> bool:
        any_lid, generic, subscribe, subnet_management, class_manager = 0xffff, 1, 1, 3, 4
        qp1_and_response_time = 1 << 8 | 18
        self.send(SET, INFORM_INFO, struct.pack(">16xH4xBBHHII", any_lid, generic, subscribe,
                                                subnet_management, trap, qp1_and_response_time,
                                                class_manager))
        return bool(self.answer())

    def traps(self, quiet_s: float) -> list[int]:
        """The numbers of the traps that are reported until there is a silence."""
        return [struct.unpack_from(">H", mad, TRAP_NUMBER_AT)[0]
                for mad in iter(lambda: self.receive(quiet_s), b"")]
