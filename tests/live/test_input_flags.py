"""With -i, and with --format ptop, each flag is honoured or refused by name."""

import functools
import os
import re
import struct

import pytest

from support import perf_data
from support.batch import run
from support.conditions import built_with, need_perf_events
from support.naming import build_id, install, lookup
from support.perf_data import CALLCHAIN, CGROUP, KERNEL, SECOND, USUAL, Event
from support.workloads import workload

CHANGES, REFUSED, TRUE_ANYWAY = "changes the result", "is refused", "is true anyway"
GROUPINGS = "global per-node per-socket per-die per-cluster per-cache per-core per-cpu per-thread"

# The flag, other flags beside it, and what it does to a perf.data and to a .ptop file.
FLAGS = [
    ("-a", "", TRUE_ANYWAY, TRUE_ANYWAY),
    ("-p 7", "", CHANGES, CHANGES),
    ("-t 7", "", CHANGES, CHANGES),
    ("-u 0", "", REFUSED, REFUSED),
    ("-C 1", "", CHANGES, CHANGES),
    ("-G web/", "", REFUSED, CHANGES),
    ("--no-inherit", "-p 7", TRUE_ANYWAY, TRUE_ANYWAY),
    ("-e page-faults", "", CHANGES, CHANGES),
    ("-F 99", "", REFUSED, REFUSED),
    ("-c 99", "", REFUSED, REFUSED),
    ("-g", "", TRUE_ANYWAY, TRUE_ANYWAY),
    ("--call-graph fp", "", TRUE_ANYWAY, TRUE_ANYWAY),
    ("--call-graph dwarf", "", REFUSED, REFUSED),
    ("--no-inline", "--format folded", CHANGES, CHANGES),
    ("--no-interpreters", "", TRUE_ANYWAY, REFUSED),
    ("--off-cpu", "", REFUSED, REFUSED),
    ("--no-bpf", "", TRUE_ANYWAY, TRUE_ANYWAY),
    ("--no-signals", "", TRUE_ANYWAY, TRUE_ANYWAY),
    ("--counters cs", "", REFUSED, REFUSED),
    ("-M ipc", "", REFUSED, REFUSED),
    ("--pmu-events .", "", REFUSED, REFUSED),
    *((f"--{name}", "", REFUSED, REFUSED) for name in GROUPINGS.split()),
    ("-s pid", "", CHANGES, CHANGES),
    ("-s pid", "--format folded", REFUSED, REFUSED),
    ("--comms app", "", CHANGES, CHANGES),
    ("--dsos moved", "", CHANGES, CHANGES),
    ("--symbols main", "", CHANGES, CHANGES),
    ("-K", "", CHANGES, CHANGES),
    ("-U", "", CHANGES, CHANGES),
    ("-E 1", "", CHANGES, CHANGES),
    ("-E 1", "--format svg", REFUSED, REFUSED),
    ("-d 2", "", CHANGES, CHANGES),
    ("-n 2", "", CHANGES, CHANGES),
    ("--window 2", "", CHANGES, CHANGES),
    ("--window 1", "-d 2", REFUSED, REFUSED),
    ("--since @1003", "", CHANGES, CHANGES),
    ("--until @1003", "", CHANGES, CHANGES),
    ("-b", "", TRUE_ANYWAY, TRUE_ANYWAY),
    ("--json", "", CHANGES, CHANGES),
    ("--format csv", "", CHANGES, CHANGES),
    ("-o report.txt", "", CHANGES, CHANGES),
    ("--summary", "-d 2", CHANGES, CHANGES),
    ("--cmdlines", "", REFUSED, REFUSED),
    ("--symfs root", "", CHANGES, REFUSED),
    ("--debuginfod", "", CHANGES, REFUSED),
    ("--no-demangle", "", CHANGES, CHANGES),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has perf.data, with something for each flag to change, and the same as made.ptop."""
    folder = tmp_path_factory.mktemp("recordings")
    program = workload("inlined.c", "-Drun=_Z3runi")
    install(program, folder / "root/nowhere/moved")
    (function,) = lookup(program, "_Z3runi")
    base, start = 1 << 32, int(function["start"], 16)
    fields = USUAL | CALLCHAIN | CGROUP
    clock, faults = Event(fields=fields), Event("page-faults", 2, 2, fields)
    records = [clock.cgroup(5, "/web"), clock.comm("app"), clock.comm("db", pid=8)]
    records.append(clock.map(str(program), base, 1 << 20))
    records.append(clock.map("/nowhere/moved", base, 1 << 20, pid=8))
    records += [clock.map("/nowhere/lost"), clock.sample(SECOND)]
    for i in range(50):
        time, address = SECOND + i * SECOND // 10, base + start + i
        records += [
            clock.sample(time, address, cgroup=5),
            clock.sample(time, address, pid=8, cpu=1),
            faults.sample(time, 2**64 - 2**24, mode=KERNEL),
        ]
    ids = [perf_data.build_id(str(program), bytes.fromhex(build_id(program)))]
    ids.append(perf_data.build_id("/nowhere/lost", bytes(range(1, 21))))
    features = {
        perf_data.BUILD_IDS: b"".join(ids),
        perf_data.CLOCKS: struct.pack("IIQQ", 1, 1, 1000 * SECOND, 0),
    }
    (folder / "perf.data").write_bytes(perf_data.file_form([clock, faults], records, features))
    run("-i", "perf.data", "-o", "made.ptop", cwd=folder)
    return folder


@functools.cache
def outcome(*arguments, cwd):
    return run(*arguments, status=None, cwd=cwd, env={**os.environ, "DEBUGINFOD_URLS": ""})


def effect(flag, *arguments, cwd=None):
    result = outcome(*arguments, *flag.split(), cwd=cwd)
    if result.returncode == 2:
        assert f"'{flag.split()[0]}'" in result.stderr and result.stderr.count("\n") == 1
        return REFUSED
    assert result.returncode == 0, result.stderr
    return TRUE_ANYWAY if result.stdout == outcome(*arguments, cwd=cwd).stdout else CHANGES


def test_the_table_has_every_flag():
    listed = {flag.split()[0] for flag, *_ in FLAGS} | {"-i", "-h", "-V"}
    lines = re.findall(r"^ {2,6}((?:-\w, )?-[\w-]+)", run("--help").stdout, re.M)
    assert len(lines) > 40
    assert [line for line in lines if not listed & set(line.split(", "))] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["perf.data", "made.ptop"])
def test_each_flag_is_honoured_or_refused(folder, name):
    expected, found = {}, {}
    for flag, beside, of_perf_data, of_ptop in FLAGS:
        if flag != "--debuginfod" or built_with("debuginfod"):
            expected[flag, beside] = of_perf_data if name == "perf.data" else of_ptop
            found[flag, beside] = effect(flag, "-i", name, *beside.split(), cwd=folder)
    assert found == expected


@pytest.mark.slow
def test_flags_for_what_only_a_live_run_records(tmp_path):
    need_perf_events()
    path = tmp_path / "live.ptop"
    run("--per-thread", "-o", path, "--", "true")
    for name in GROUPINGS.split():
        other = "--per-cpu" if name == "global" else "--global"
        assert effect(f"--{name}", "-i", path, other) == CHANGES
    assert effect("--no-signals", "-i", path) == CHANGES
    assert effect("-g", "-i", path) == REFUSED


def test_a_stream_refuses_what_would_shape_only_a_report(folder):
    anywhere = "--comms a,--dsos a,--symbols a,-K,-U,-E 1,-s pid,--no-demangle,--per-core"
    for flag in [*anywhere.split(","), "--window 1"]:
        assert effect(flag, "--format", "ptop", "-n", 1, "-p", 2**22) == REFUSED
    for flag in f"{anywhere},-p 7,-t 7,-C 0,-G /web,-e cpu-clock,--no-inline".split(","):
        assert effect(flag, "-i", "made.ptop", "-o", "part.ptop", cwd=folder) == REFUSED
    assert not (folder / "part.ptop").exists()
