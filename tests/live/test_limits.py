"""The limits of docs/limits.md, at and just past each, under a cap on CPU time and memory."""

import itertools
import json
import os
import re
import resource
import signal
import statistics
import struct
import subprocess
from pathlib import Path

import pytest

from support import elf_files
from support.batch import run, share, summary, user_code
from support.conditions import need_bpf
from support.naming import has_notice, install, names
from support.noise import measured
from support.paths import PTOP
from support.perf_data import HOST, ROUND, Event, compressed, file_form, pipe_form, record, string
from support.sanitizers import cap_memory, is_sanitized
from support.waits import under
from support.watching import go, halt, ready, results, watch
from support.workloads import workload

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
CLOCK = Event()
SAMPLED = [CLOCK.comm("app"), CLOCK.map("//anon"), CLOCK.sample(1), ROUND]


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    cap_memory(GIB)


CAPPED = {"preexec_fn": cap}


def assert_peak_below(kibibytes, size):
    """Most of a sanitized program's memory is its sanitizer's."""
    assert is_sanitized() or kibibytes * KIB < size


def assert_refused(*arguments, saying, **options):
    result = run(*arguments, status=None, **CAPPED, **options)
    assert result.returncode in (1, 2) and saying in result.stderr, result.stderr[:500]


@pytest.fixture
def saved(tmp_path):
    def save(contents, name="input"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(contents)
        return tmp_path / name

    return save


def test_counters():
    def arguments(count):
        events = (f"faults/name=e{number}/" for number in range(count))
        return "--json", "--global", "--counters", ",".join(events), "--", "true"

    assert '"e999"' in run(*arguments(1000), **CAPPED).stdout
    assert_refused(*arguments(1025), saying="more than 1024")


def test_an_events_name():
    def arguments(length):
        return "--json", "-e", "faults/name=".ljust(length - 1, "e") + "/", "--", "true"

    run(*arguments(1024), **CAPPED)
    assert_refused(*arguments(1025), saying="1024")


def test_cpu_numbers(saved):
    recording = saved(file_form([CLOCK], [CLOCK.sample(1, cpu=8191)]))
    assert summary("-i", recording, "-C", 8191, **CAPPED)["samples"] == 1
    assert_refused("-i", recording, "-C", 8192, saying="8191")


def vendor_events(names):
    entries = (
        {"EventName": name, "EventCode": "1", "Unit": f"u{i}"} for i, name in enumerate(names)
    )
    return json.dumps(list(entries)).encode()


def vendor_metrics(count):
    return json.dumps([{"MetricName": f"m{i}", "MetricExpr": "1"} for i in range(count)]).encode()


@pytest.mark.parametrize(
    "make, within, past, saying",
    [
        (lambda size: vendor_events("e").ljust(size), 16 * MIB, 16 * MIB + 1, "larger than 16"),
        (lambda n: vendor_events(f"e{i}" for i in range(n)), 100_000, 100_001, "over 100000"),
        (lambda n: vendor_events("e" * n), 64, 65, "over 64"),
        (vendor_metrics, 9900, 10_001, "over 10000"),
    ],
    ids=["size", "events", "namesakes", "metrics"],
)
@pytest.mark.slow
def test_a_vendors_file(saved, make, within, past, saying):
    run("list", "--pmu-events", saved(make(within)), "cpu-clock", **CAPPED)
    assert_refused("list", "--pmu-events", saved(make(past)), saying=saying)


def test_a_recordings_events(saved):
    events = [Event(id=number + 1) for number in range(16385)]
    assert summary("-i", saved(file_form(events[:-1], SAMPLED)), **CAPPED)["samples"] == 1
    assert_refused("-i", saved(file_form(events, SAMPLED)), saying="more than 16384 events")


@pytest.mark.parametrize("size, kept", [(64 * MIB, True), (64 * MIB + 1, False)])
def test_a_section_of_a_recordings_header(saved, size, kept):
    recording = saved(file_form([CLOCK], SAMPLED, {HOST: string("far").ljust(size)}))
    report = summary("-i", recording, **CAPPED)
    assert report["samples"] == 1 and has_notice(report, "host name") != kept


def test_a_recordings_window_of_compression(saved):
    def recording(bits):
        (packed,) = compressed(b"".join(SAMPLED), 4096)
        window = bytes([(bits - 10) << 3])
        return saved(file_form([CLOCK], [record(81, packed[8:13] + window + packed[14:])]))

    assert summary("-i", recording(27), **CAPPED)["samples"] == 1
    assert_refused("-i", recording(28), saying="too much memory")


def test_a_pipe_that_never_ends_a_round(spawn):
    """Held whole, these records would take 600 MB."""
    ptop = spawn(
        PTOP,
        "--json",
        "--summary",
        "-i",
        "-",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        **CAPPED,
    )
    ptop.stdin.write(pipe_form([CLOCK], SAMPLED[:2]))
    for time in range(2, 4002):
        ptop.stdin.write(CLOCK.sample(time) * 1000)
    ptop.stdin.write(CLOCK.sample(1))
    ptop.stdin.close()
    assert json.load(ptop.stdout)["samples"] == 4_000_001
    assert_peak_below(os.wait4(ptop.pid, 0)[2].ru_maxrss, 450 * MIB)


def jit_report(saved, text, size=None):
    path = saved(text, "tmp/perf-7.map")
    os.truncate(path, size or len(text))
    recording = saved(file_form([CLOCK], [*SAMPLED, CLOCK.sample(2, ip=0x1800, period=500)]))
    return summary("-i", recording, "--symfs", recording.parent, **CAPPED)


def test_a_line_of_a_perf_map(saved):
    report = jit_report(saved, b"1000 10 ".ljust(20 * KIB, b"n") + b"\n")
    assert report["rows"][0]["symbol"] == "n" * (16 * KIB - 8)


@pytest.mark.slow
def test_a_perf_map_of_a_terabyte(saved):
    report = jit_report(saved, b"1000 10 early\n", 1024 * GIB)
    assert report["rows"][0]["symbol"] == "early" and has_notice(report, "too large")


@pytest.mark.parametrize("length, kept", [(64 * KIB - 1, True), (64 * KIB, False)])
def test_a_symbols_name(saved, length, kept):
    path = saved(elf_files.library([("n" * length, 0, 8), ("other", 8, 8)]))
    long, other = names(path, elf_files.TEXT, elf_files.TEXT + 8, **CAPPED)
    assert (long == "n" * length) == kept and other == "other"


def test_elf_sections(saved):
    symbols = [("only", 0, 8)]
    assert names(saved(elf_files.library(symbols, 65279)), "only", **CAPPED) == ["only"]
    assert_refused("lookup", saved(elf_files.library(symbols, 65280)), "only", saying="ELF")


def test_symbols_that_all_overlap(saved):
    count = 200_000
    path = saved(elf_files.library((f"f{i}", i, 2 * (count - i)) for i in range(count)))
    assert names(path, elf_files.TEXT + 511, **CAPPED) == ["f511"]


def test_a_query(saved):
    path = saved(elf_files.library([("only", 0, 8)]))
    run("lookup", path, input="n" * (MIB - 1) + "\n", **CAPPED)
    assert_refused("lookup", path, input="n" * (MIB + 1) + "\n", saying="longer than")


def padded_program(folder, section, size):
    program = install(workload("split.c", "-fomit-frame-pointer"), folder / "split")
    elf_files.replace_section(program, section, elf_files.read_section(program, section), size)
    return program


def test_the_largest_unwind_table(spawn, tmp_path):
    target = spawn(padded_program(tmp_path, ".eh_frame", 256 * MIB))
    ptop = watch(spawn, "-g", "-d", 0.1, "-n", 600, "-p", target.pid, **CAPPED)
    reports = (report for report in map(json.loads, ptop.stdout) if report["samples"])
    in_main = (share(report, "children_percent", symbol="main") for report in reports)
    assert any(in_main), "the table was never loaded"
    assert measured(statistics.median(itertools.islice(in_main, 5))) > 80


def test_the_instructions_stand_in_for_a_larger_unwind_table(tmp_path):
    program = padded_program(tmp_path, ".eh_frame", 256 * MIB + 1)
    report = summary("-g", "--", program, 0.2, **CAPPED)
    assert measured(share(user_code(report), symbol="hot_a")) > 50
    assert measured(share(report, "children_percent", symbol="main")) > 80


def assert_no_lines(report):
    lines = [row["srcline"] for row in report["rows"] if row["srcline"]]
    assert "??:0 (hot_a)" in lines and not any(re.match(r"(split\.c|burn\.h):", s) for s in lines)


def test_dwarf_that_is_not_compressed_has_no_limit(tmp_path):
    program = padded_program(tmp_path, ".debug_info", GIB)
    report = summary("-s", "srcline", "--", program, 0.1, **CAPPED)
    assert any(re.match(r"(split\.c|burn\.h):", row["srcline"]) for row in report["rows"])


@pytest.mark.slow
def test_a_small_file_whose_line_table_would_take_ten_gigabytes(tmp_path):
    program = install(workload("split.c"), tmp_path / "split")
    row, end = b"\x20", b"\0\1\1"
    table = elf_files.read_section(program, ".debug_line")[4:] + row * 100 * MIB + end
    table = struct.pack("I", len(table)) + table
    elf_files.replace_section(program, ".debug_line", table, compress=True)

    def cap_loosely():
        resource.setrlimit(resource.RLIMIT_DATA, (4 * GIB, 4 * GIB))

    command = [PTOP, "--json", "--summary", "-s", "srcline", "--", program, "0.1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=cap_loosely) as ptop:
        report = json.load(ptop.stdout)
        assert os.wait4(ptop.pid, 0)[2].ru_maxrss * KIB < 0.5 * GIB
    assert_no_lines(report)
    assert any(n.startswith("split lacks") and "100 times" in n for n in report["notices"])


def waits(spawn, size=0, calls=0, threads=1, sleeps=1, halted=False):
    """The report of burrow's waits, by a ptop that may be stopped for as long as they last."""
    need_bpf()
    target = ready(spawn, workload("burrow.c", "-Wl,-z,now"), size, calls, threads, sleeps)
    options = "--summary", "--off-cpu", "-s", "sym,reason", "-p", target.pid
    ptop = watch(spawn, *options, **CAPPED)
    if halted:
        halt(ptop)
    go(target)
    assert target.stdout.readline() == "done\n"
    status = Path(f"/proc/{ptop.pid}/status").read_text()
    assert_peak_below(int(status.partition("VmHWM:")[2].split()[0]), 150 * MIB)
    ptop.send_signal(signal.SIGINT)
    return results(ptop, signal.SIGCONT)[0]


@pytest.mark.parametrize(
    "within, past",
    [({"size": 1000 * KIB}, {"size": 1024 * KIB}), ({"calls": 4000}, {"calls": 4096})],
    ids=["bytes", "frames"],
)
def test_the_copy_of_a_waiting_stack(spawn, within, past):
    whole, cut = waits(spawn, **within), waits(spawn, **past)
    assert under(whole, "entrance", reason="sleep") > 0 and measured(whole["cut_percent"]) == 0
    assert under(cut, "dig", reason="sleep") > 0 and cut["cut_percent"] > 0


@pytest.mark.parametrize("halted", [False, True], ids=["running", "halted"])
@pytest.mark.slow
def test_a_storm_of_new_stacks_leaves_every_wait_counted_or_lost(spawn, halted):
    threads, sleeps = 64, 1500
    report = waits(spawn, 15 * KIB, 12, threads, sleeps, halted)
    assert (
        measured(share(report, "samples", reason="sleep") + report["lost"])
        > 0.95 * threads * sleeps
    )
    assert report["cut_percent"] > 0 or not halted


def test_more_sums_than_fit_count_as_lost(spawn):
    threads = 10_000 + 256 * os.cpu_count()
    report = waits(spawn, threads=threads, halted=True)
    assert report["lost"] > 0 and measured(report["samples"] + report["lost"]) >= threads


@pytest.mark.parametrize("count, counted", [(32, 32), (33, 32)])
def test_events_by_thread(count, counted):
    need_bpf()
    events = ",".join(f"faults/name=e{number}/" for number in range(count))
    report = summary(
        "--per-thread", "--counters", events, "--", workload("split.c"), 0.05, **CAPPED
    )
    (row,) = report["counters"]
    assert sum(row["events"][f"e{number}"] is not None for number in range(count)) == counted
    assert count == counted or has_notice(report, "first 32 events")


@pytest.mark.parametrize("threads, rows", [(1024, 1024), (1100, 1024)])
def test_sleeping_threads(spawn, threads, rows):
    need_bpf()
    target = ready(spawn, workload("crowd.c"), "threads", threads - 1)
    report = summary("--per-thread", "-n", 1, "-d", 0.1, "-p", target.pid, **CAPPED)
    assert len(report["counters"]) == rows
