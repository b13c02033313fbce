"""The rows of the table and the plot: which figure of which step each shows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    """A label that starts with "…" continues the row above, and may name one of Results.rates()."""
    label: str
    step: str
    figures: tuple[str, ...] = ("seconds",)
    unit: str = "s"

    @property
    def is_detail(self) -> bool:
        return self.label.startswith("…")

    @property
    def is_duration(self) -> bool:
        """Of the step as a whole, so that its SMPs belong beside it."""
        return self.figures in (("seconds",), ("sa_silent_s",))


def losses(step: str) -> Measure:
    return Measure("… table writes / members forgotten", step, ("lft_sets", "members_lost"), "")


MEASURES = [
    Measure("bring-up", "bringup"),
    Measure("… over the simulator's limit, {limit_rate} SMPs/s", "bringup", ("over_limit",), "×"),
    Measure("… over a bare client, {bare_rate} SMPs/s", "bringup", ("over_bare",), "×"),
    Measure("routing", "bringup", ("routing_s",)),
    Measure("shift / random bandwidth", "bringup", ("shift_bandwidth", "random_bandwidth"), ""),
    Measure("host pairs on the busiest link", "bringup", ("busiest_link",), ""),
    Measure("memory", "bringup", ("peak_mb",), "MB"),
    Measure("… after the faults", "after_faults", ("peak_mb",), "MB"),
    *(Measure(f"a {victim} {verb}", f"{victim}_{change}") for victim in ("cable", "host", "spine")
      for change, verb in (("down", "fails"), ("up", "returns"))),
    Measure("a cable flaps: table writes", "flap", ("lft_sets",), ""),
    Measure("bring-up with 5% loss", "loss"),
    Measure("reload", "reload"),
    Measure("100,000 path queries", "paths"),
    Measure("… the manager's CPU time", "paths", ("cpu_s",)),
    Measure("50 path tables", "tables"),
    Measure("all hosts join a group", "joins"),
    Measure("SA silence as a cable fails", "silence", ("sa_silent_s",)),
    Measure("restart", "restart"),
    losses("restart"),
    Measure("SA silence in a failover", "failover", ("sa_silent_s",)),
    losses("failover"),
]
