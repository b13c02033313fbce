"""Runs each scenario of guest/scenarios under Linux's own InfiniBand stack."""

import json
import re

import pytest

LOG_LINES_SHOWN = 40


def test_scenario(request, machine, job, fabric):
    folder = machine.run(request.node.callspec.id, job, fabric)
    print(f"The logs, and a trace of every MAD, are in {folder}")
    result_file = folder / "result.json"
    assert result_file.exists(), (folder / "guest.log").read_text()
    result = json.loads(result_file.read_text())
    if result["skipped"]:
        pytest.skip(result["skipped"])
    for name, figure in result["figures"].items():
        print(f"{name}: {json.dumps(figure)}")
    if result["failed"]:
        for log in sorted(folder.glob("sm*")):
            lines = log.read_text(errors="replace").splitlines()
            print(f"--- {log.name}", *lines[-LOG_LINES_SHOWN:], sep="\n")
        pytest.fail("\n".join(result["failed"]), pytrace=False)
    kernel_log = (folder / "kernel.log").read_text(errors="replace")
    assert not re.search("WARNING:|BUG:|segfault", kernel_log), kernel_log
