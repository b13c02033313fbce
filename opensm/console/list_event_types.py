#!/usr/bin/python3
"""Gathers the event types, which each module defines for itself, into one C table.

usage: list_event_types.py FOLDER OUTPUT.c DEPFILE
"""

import re
import sys
from pathlib import Path

folder, output, depfile = map(Path, sys.argv[1:])
sources = sorted(folder.rglob("*.c"))
types = {found for source in sources
         for found in re.findall(r'\{\s*"(\w+)",\s*(SEVERITY_\w+)', source.read_text("utf-8"))}
rows = "".join(f'{{ "{name}", {severity} }},\n' for name, severity in sorted(types))
output.write_text('#include "console/commands.h"\n'
                  f"const struct event_type all_event_types[] = {{\n{rows}{{ NULL }} }};\n")
needs = [str(path).replace(" ", "\\ ") for path in [*sources, *folder.rglob("meson.build")]]
depfile.write_text(f"{output}: {' '.join(needs)}\n")
