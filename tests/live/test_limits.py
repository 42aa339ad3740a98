"""The limits of docs/limits.md, at and just past each, under a cap on CPU time and memory."""

import json
import os
import resource
import struct
import subprocess

import pytest

from support import elf_files
from support.batch import run, share, summary
from support.naming import has_notice, install, names
from support.paths import PTOP
from support.perf_data import HOST, ROUND, Event, compressed, file_form, record, string
from support.watching import watch
from support.workloads import workload

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
CLOCK = Event()
SAMPLED = [CLOCK.comm("app"), CLOCK.map("//anon"), CLOCK.sample(1), ROUND]


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    resource.setrlimit(resource.RLIMIT_DATA, (GIB, GIB))


CAPPED = {"preexec_fn": cap}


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
    run("lookup", path, input="n" * (MIB - 1) + "\n", status=None, **CAPPED)
    assert_refused("lookup", path, input="n" * (MIB + 1) + "\n", saying="longer than")


def padded_program(folder, section, size):
    program = install(workload("split.c", "-fomit-frame-pointer"), folder / "split")
    elf_files.replace_section(program, section, elf_files.read_section(program, section), size)
    return program


def test_the_largest_unwind_table(spawn, tmp_path):
    target = spawn(padded_program(tmp_path, ".eh_frame", 256 * MIB))
    ptop = watch(spawn, "-g", "-d", 0.1, "-n", 600, "-p", target.pid, **CAPPED)
    reports = map(json.loads, ptop.stdout)
    assert any(share(report, "children_percent", symbol="main") > 80 for report in reports)


def test_a_larger_unwind_table_costs_only_callers(tmp_path):
    program = padded_program(tmp_path, ".eh_frame", 256 * MIB + 1)
    report = summary("-g", "--", program, 0.2, **CAPPED)
    assert share(report, symbol="hot_a") > 50 and report["cut_percent"] > 80


def test_dwarf_past_its_limit_costs_only_source_lines(tmp_path):
    program = padded_program(tmp_path, ".debug_info", GIB)
    report = summary("-s", "srcline", "--", program, 0.1, **CAPPED)
    assert report["rows"][0]["srcline"] == "??:0 (hot_a)"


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
        assert os.wait4(ptop.pid, 0)[2].ru_maxrss * KIB < 2.5 * GIB
    assert report["rows"][0]["srcline"] == "??:0 (hot_a)"
