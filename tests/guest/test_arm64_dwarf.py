"""The DWARF child's seccomp filter is written for each architecture."""

import json

from guest.machine import quote


def test_inlined_functions_are_found(arm64):
    command = arm64.workload("hot_line.c"), 0.5
    flags = "--json", "--summary", "-K", "-e", "cpu-clock", "--sort", "function"
    report = json.loads(arm64.run(quote(arm64.ptop, *flags, "--", *command)).stdout)
    assert {"work", "stir"} <= {row["function"] for row in report["rows"]}
