"""Inlined functions in rows, folded stacks and pprof."""

import csv
import shutil
import subprocess

import pytest

from support import pprof
from support.batch import run, share, summary, user_code
from support.conditions import need_bpf, need_program
from support.noise import measured
from support.paths import WORKLOADS
from support.stacks import Stacks, sample_stacks
from support.workloads import workload

SOURCE = WORKLOADS / "inlined.c"
BRIEFLY = 0.2


def line_with(mark):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if mark in line)


def check_stacks(stacks):
    inner = stacks.through("inner")
    assert inner.percent("main", "run", "outer", "inner") == 100, inner
    assert measured(stacks.percent("inner"), stacks) == pytest.approx(50, abs=12)


def test_a_function_is_one_row_whether_inlined_called_or_cloned():
    report = summary("-F", 1999, "-s", "dso,function", "--", workload("inlined.c"), BRIEFLY)
    names = [row["function"] for row in report["rows"] if row["dso"] == "inlined"]
    assert len(names) == len(set(names))
    for name, wanted in ("inner", 50), ("both", 30), ("scaled", 20):
        found = share(user_code(report), function=name)
        assert measured(found, report) == pytest.approx(wanted, abs=9)


def test_folded_stacks_have_inlined_frames():
    check_stacks(sample_stacks("--", workload("inlined.c"), BRIEFLY))


def test_pprof_has_a_line_for_each_function_of_a_location(tmp_path):
    run("-F", 1999, "--format", "pprof", "-o", tmp_path / "p", "--", workload("inlined.c"), 0.05)
    hot = {tuple(lines) for lines in pprof.locations(tmp_path / "p") if lines[0][0] == "inner"}
    marks = ("inner", "HOT"), ("outer", "CALLS_INNER"), ("run", "CALLS_OUTER")
    assert hot == {tuple((name, str(SOURCE), line_with(mark)) for name, mark in marks)}


@pytest.mark.slow
@pytest.mark.parametrize("flags", [("-g", "--no-inline"), ()])
def test_other_folded_stacks_have_compiled_functions(flags):
    folded = run(*flags, "--format", "folded", "--", workload("inlined.c"), BRIEFLY).stdout
    assert ";run " in folded and "inner" not in folded and "outer" not in folded


@pytest.mark.slow
def test_symbols_stay_compiled_once_dwarf_has_been_read():
    report = summary("-g", "-s", "symbol,srcline", "--", workload("inlined.c"), BRIEFLY)
    assert share(report, symbol="run", srcline=f"inlined.c:{line_with('HOT')}")
    assert not {"inner", "outer"} & {row["symbol"] for row in report["rows"]}


def test_a_flat_profile_has_no_rows_for_inlined_callers():
    report = summary("-s", "function", "--", workload("inlined.c"), 0.1)
    assert all(row["samples"] for row in report["rows"]), report["rows"]


@pytest.mark.slow
def test_an_inlined_caller_has_its_children_in_csv():
    text = run("-g", "-s", "function", "--format", "csv", "--", workload("inlined.c"), 0.3).stdout
    rows = {row["function"]: row for row in csv.DictReader(text.splitlines())}
    assert rows["outer"]["samples"] == "0"
    assert rows["outer"]["children_percent"] == rows["inner"]["children_percent"]


@pytest.mark.slow
def test_go_lists_the_source_lines(tmp_path):
    run("-g", "--format", "pprof", "-o", tmp_path / "p", "--", workload("inlined.c"), BRIEFLY)
    command = [need_program("go"), "tool", "pprof", "-list", "^(inner|outer)$", tmp_path / "p"]
    lines = [at for at in subprocess.check_output(command, text=True).splitlines() if "ms " in at]
    hot, call = (next(at.split() for at in lines if mark in at) for mark in ("HOT", "CALLS_INNER"))
    assert hot[0].endswith("ms") and call[0] == "." and call[1].endswith("ms")


@pytest.mark.slow
def test_waits_have_inlined_frames():
    need_bpf()
    folded = run("--off-cpu", "--format", "folded", "--", workload("inlined.c"), 0.05, "nap").stdout
    assert Stacks.parse(folded).matching("nanosleep").percent("main", "run", "nap") == 100


@pytest.mark.slow
def test_a_program_that_has_gone_keeps_its_inlined_frames(tmp_path):
    copy = shutil.copy(workload("inlined.c"), tmp_path)
    check_stacks(sample_stacks("--", "sh", "-c", f"{copy} 0.3; rm {copy}").matching("^inlined;"))


@pytest.mark.slow
def test_a_recording_gives_the_same_inlined_frames_every_time(tmp_path):
    record = [need_program("perf"), "record", "-qN", "-ecpu-clock", "-F999", "--call-graph=dwarf"]
    subprocess.run([*record, "-o", tmp_path / "data", workload("inlined.c"), "0.3"], check=True)
    (folded,) = {run("-i", tmp_path / "data", "--format", "folded").stdout for _ in range(3)}
    check_stacks(Stacks.parse(folded))
