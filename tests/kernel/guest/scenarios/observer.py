"""An observer shares the master's port."""

import json
from typing import Any

from ..files import LOGS
from ..lab import Lab
from ..manager import Manager, run
from ..steps import bring_up, prove_service
from .registry import scenario


@scenario()
def observer(lab: Lab) -> None:
    """The kernel lets it in beside the master, which loses no request to it."""
    master = bring_up(lab, other=True)
    lab.managers.append(Manager(lab.h1, [*lab.job["ours"], "--observe"], "/run/sm/observer",
                                f"{LOGS}/sm-observer.log"))

    def ask(*words: str) -> Any:
        done = run("ibsmctl", "-S", "/run/sm/observer", "--json", *words)
        return json.loads(done.stdout) if done.returncode in (0, 1) else {}

    lab.wait("the tables are judged", lambda: ask("status").get("observer", {}).get("current"), 30)
    lab.check("they are sound", ask("audit").get("lost_routes") == 0)
    lab.check("it reads counters", ask("counters", "poll") and ask("counters"))
    lab.check("it surveys", ask("survey", "-o", "/run/survey.json").get("models"))
    prove_service(lab, "observed", master, lab.hosts)
    lab.check("it has sent no Set", ask("status")["mads"]["smp_sets"] == 0)
    lab.managers.pop().stop()
    lab.check("the port is still the master's",
              "IsSM" in lab.tool(lab.h1, "smpquery", "-D", "PI", "0"))
