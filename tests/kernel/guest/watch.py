"""Keeps traffic and SA queries running through an event, and judges what they suffered.

The pings run from h3 to h6, and h5 asks for its path to h4, so none needs a manager's own cable.
"""

import time

from . import fabric
from .host import Host
from .job import Figures
from .lab import Lab
from .probes import PathQueries, PingStream
from .rdma_cm import UDP_OVER_UD, RdmaId
from .steps import GROUP, group_answers

FEWEST_PINGS = 500  # a watch lasts 6 s or more


class Watch:
    def __init__(self, lab: Lab, name: str, hosts: list[Host]) -> None:
        self.lab, self.name, self.hosts = lab, name, hosts
        self.figures: Figures = lab.figures.setdefault(name, {})
        self.member = lab.h6.listen(GROUP)
        self.rdma = RdmaId(lab.h4, UDP_OVER_UD)
        lab.check(f"{name}: rdma_cm joins a group", self.rdma.join("239.3.0.2"))
        time.sleep(1)
        lab.check(f"{name}: the group delivers beforehand", group_answers(lab))
        self.streams = {"unicast": PingStream(lab.h3, lab.h6.ip4),
                        "multicast": PingStream(lab.h3, GROUP)}
        time.sleep(1.5)
        self.queries = PathQueries(lab.h5, lab.h4)
        time.sleep(0.5)
        self.before, self.drops_before = fabric.state(), self.carrier_drops()
        fabric.mark(name)

    def carrier_drops(self) -> int:
        return sum(host.net("carrier_down_count") for host in self.hosts)

    def expect_sa_answer(self) -> None:
        since = time.monotonic()
        self.lab.expect(f"{self.name}: the kernel's path queries are answered",
                        lambda: self.queries.answered[-1] > since, 30)

    def stop(self) -> None:
        time.sleep(4)
        self.figures.update(
            {kind: stream.stop() for kind, stream in self.streams.items()},
            sa=self.queries.stop(), carrier_drops=self.carrier_drops() - self.drops_before,
            rdma_cm_group_lost=self.rdma.event(0) is not None,
            hosts=fabric.tallies(self.before, (host.name for host in self.hosts)))
        self.lab.check(f"{self.name}: the running group still delivers", group_answers(self.lab))
        self.member.close()
        self.rdma.close()

    def stop_unnoticed(self) -> None:
        """Stops, and checks that applications noticed nothing. Only ibsmd promises that."""
        self.stop()
        if not self.lab.only_ibsmd:
            return
        check, figures = self.lab.check, self.figures
        for kind in self.streams:
            check(f"{self.name}: no {kind} ping is lost",
                  figures[kind]["sent"] >= FEWEST_PINGS and not figures[kind]["lost"],
                  figures[kind])
        check(f"{self.name}: no host loses carrier", not figures["carrier_drops"])
        check(f"{self.name}: no host is asked to register", "reregister" not in figures["hosts"])
        check(f"{self.name}: rdma_cm keeps its group", not figures["rdma_cm_group_lost"])
