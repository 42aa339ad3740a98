"""A .ptop file gives the figures of the live run that saved it."""

import json
import sys

import pytest

from support import batch, pprof
from support.conditions import need_bpf
from support.paths import WORKLOADS
from support.workloads import workload

pytestmark = pytest.mark.slow

# What is measured, the keys, the command, and a name that must be among the rows.
RUNS = {
    "inlined": (["-g"], "function,srcline", ["inlined.c", 0.5], "inner"),
    "python": (
        ["-g", "-M", "twice=2 * busy_time / duration_time", "--counters", "minor-faults"],
        "symbol,srcline,dso",
        [sys.executable, WORKLOADS / "python/shares.py", 0.6],
        "twice",
    ),
    "waits": (["--off-cpu"], "reason,caller,waker_caller", ["inlined.c", 0.5, "nap"], "sleep"),
    "data": (["-e", "page-faults"], "symbol_daddr,dcacheline", ["touch_data.c", "arrays"], "+0x"),
    "processes": ([], "pid,cmdline", ["sh", "-c", "seq 2000000 | sort -r | wc -l"], "sort"),
}


def rounded(value):
    """CPU times are floats, whose last digit depends on the order in which they were added."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return pytest.approx(value, rel=1e-5, abs=2e-6) if isinstance(value, float) else value


def in_order(report):
    def order(row):
        return json.dumps({**row, "cpu_percent": None}, sort_keys=True)

    return {**report, "rows": sorted(report["rows"], key=order)}


def save(screen, folder, key, extension):
    screen.press("P")
    screen.wait_for(r"Saved \S+\.txt")
    screen.press(key)
    screen.wait_for(rf"Saved \S+\.{extension}")
    (saved,) = folder.glob(f"*.{extension}")
    return saved


@pytest.mark.parametrize("name", RUNS)
def test_every_export_of_the_file_is_that_of_the_screen(ptop, tmp_path, name):
    need_bpf()
    measured, keys, (program, *arguments), expected = RUNS[name]
    command = [workload(program) if program.endswith(".c") else program, *arguments]
    flags = [*measured, "--cmdlines", "-s", keys]
    screen = ptop(*flags, "--", *command, signals=True, cwd=tmp_path, columns=120)
    screen.wait_for("ENDED")
    stored = save(screen, tmp_path, "6", "ptop")

    live = save(screen, tmp_path, "1", "json").read_text()
    assert expected in live, "\n".join([*screen.screen.display, live[:2000]])
    (read,) = batch.reports("-i", stored, "-s", keys)
    assert in_order(read) == rounded(in_order(json.loads(live)))

    folded = batch.run("-i", stored, "--format", "folded").stdout.splitlines()
    assert sorted(folded) == sorted(save(screen, tmp_path, "3", "folded").read_text().splitlines())

    batch.run("-i", stored, "-o", tmp_path / "again", "--format", "pprof")
    places = pprof.locations(save(screen, tmp_path, "4", "pb.gz"))
    assert set(map(str, pprof.locations(tmp_path / "again"))) == set(map(str, places))
