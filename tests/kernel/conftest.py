"""Options and fixtures of the kernel tests. $IBSMD_BUILD names the build folder to test."""

import os
import shlex
from pathlib import Path

import pytest

from guest.scenarios import SCENARIOS
from vm.kernel import Kernel, Unavailable
from vm.machine import Machine
from vm.programs import ROOT, TOOLS, find, in_guest


def pytest_addoption(parser):
    add = parser.getgroup("kernel tests").addoption
    add("--other", metavar="COMMAND",
        help="the second manager, and the one that `upgrade` starts from: opensm, or the ibsmd "
             "of another build")
    add("--hosts", type=int, default=6, choices=range(6, 65), metavar="N", help="6 to 64")
    add("--pkey-events", type=int, choices=range(3), help="one mode for all scenarios")
    add("--seeds", default="1", metavar="N[,N...]", help="a run of chaos for each")
    add("--rounds", type=int, default=20, help="in each run of chaos")


def pytest_generate_tests(metafunc):
    """A test for each scenario, in each of its P_Key event modes and with each seed."""
    option, cases = metafunc.config.option, []
    for name, scenario in SCENARIOS.items():
        modes = scenario.pkey_events if option.pkey_events is None else [option.pkey_events]
        seeds = [int(seed) for seed in option.seeds.split(",")] if scenario.seeded else [0]
        for mode in modes:
            for seed in seeds:
                label = name + f"-pkey{mode}" * bool(mode) + f"-seed{seed}" * scenario.seeded
                fabric = {"hosts": option.hosts, "pkey_events": mode}
                marks = [pytest.mark.quick] if mode in scenario.quick else []
                cases.append(pytest.param(name, fabric, seed, id=label, marks=marks))
    metafunc.parametrize("scenario, fabric, seed", cases)


@pytest.fixture(scope="session", autouse=True)
def kernel():
    """It comes first: where there is no kernel, the programs are not installed either."""
    try:
        Kernel()
    except Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def commands(pytestconfig):
    """The command lines of the manager under test, of the other one, and of the one to upgrade."""
    build = Path(os.environ.get("IBSMD_BUILD") or ROOT / "build").resolve()
    ours = [str(build / "ibsmd")]
    other = shlex.split(pytestconfig.option.other or "")
    release = os.environ.get("IBSMD_RELEASE_BUILD")
    old = other or ([f"{release}/ibsmd"] if release else ours)
    return {role: [find(program), *words] for role, (program, *words) in
            {"ours": ours, "other": other or ours, "old": old}.items()}


@pytest.fixture(scope="session")
def programs(commands):
    return {"ibsmctl": find(str(commands["ours"][0].with_name("ibsmctl"))),
            **{name: find(name) for name in TOOLS}}


@pytest.fixture(scope="session")
def machine(tmp_path_factory, commands, programs):
    managers = [command[0] for command in commands.values()]
    made = Machine(tmp_path_factory.mktemp("guest"), [*managers, *programs.values()])
    yield made
    made.stop()


@pytest.fixture
def job(pytestconfig, commands, programs, scenario, seed):
    roles = {"ours": commands["ours"],
             "other": commands["old" if scenario == "upgrade" else "other"]}
    return {"scenario": scenario, "seed": seed, "rounds": pytestconfig.option.rounds,
            "programs": {name: in_guest(path) for name, path in programs.items()},
            **{role: [in_guest(program), *words] for role, (program, *words) in roles.items()}}
