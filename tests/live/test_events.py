"""Event names, as `ptop list` takes them apart and as they count."""

import itertools
import json
import re
import subprocess
from pathlib import Path

import pytest

from support.batch import reports, run, summary
from support.conditions import need_program, need_root
from support.paths import PTOP
from support.skips import HYBRID_CPU


def listed(*arguments):
    return [json.loads(line) for line in run("list", "--json", *arguments).stdout.splitlines()]


def test_the_list_says_what_works():
    rows = {row["name"]: row for row in listed()}
    assert {"kind": "event", "type": 0, "config": 3}.items() <= rows["cache-misses"].items()
    assert rows["ipc"]["events"][:2] == ["instructions", "cycles"]
    assert rows["ipc"]["available"] == (
        rows["cycles"]["available"] and rows["instructions"]["available"]
    )
    assert rows["page-faults"]["available"] and rows["busy"]["available"]
    assert listed("--available") == [row for row in rows.values() if row["available"]]
    assert re.search(r"^page-faults +software +yes +Page faults", run("list").stdout, re.M)


def test_names_globs_and_kinds():
    (breakpoint,) = listed("mem:0x1000/8:w:u")
    assert {
        "type": 5,
        "config1": 0x1000,
        "config2": 8,
        "modifiers": "u",
    }.items() <= breakpoint.items()
    assert [row["canonical"] for row in listed("cs", "{faults}:k")] == [
        "context-switches",
        "page-faults:k",
    ]
    assert [row["name"] for row in listed("m*-FAULTS")] == ["minor-faults", "major-faults"]
    *generic, kept = listed("sw")
    assert [row["config"] for row in generic] == list(range(12)) and kept["name"] == "kept-memory"
    assert listed("rffffffffffffffff")[0]["config"] == "0xffffffffffffffff"


@pytest.mark.parametrize("way", [["list"], ["--json", "-e"], ["--json", "--counters"]])
def test_a_typo_gets_one_line_with_the_nearest_name(way):
    result = run(*way, "page-fautls", status=2)
    assert re.fullmatch(r"ptop: .*'page-fautls'.*did you mean page-faults\?\n", result.stderr)


def test_a_vendors_text_reaches_the_terminal_as_text(tmp_path):
    event = {"EventName": "evil\x1b[2J", "EventCode": "1", "BriefDescription": "a\nb\x07"}
    (tmp_path / "events.json").write_text(json.dumps([event]))
    text = run("list", "--pmu-events", tmp_path, "vendor").stdout
    assert r"evil\x1b[2J" in text and r"a\x0ab\x07" in text


@pytest.mark.parametrize("named", ["maker/model", "maker/model/all.json"])
def test_a_model_inherits_from_the_standard_entries_that_it_names(tmp_path, named):
    files = {
        "common-and-microarch.json": [
            {"EventName": "LD_SPEC", "EventCode": "0x70"},
            {"EventName": "ST_SPEC", "EventCode": "0x71"},
        ],
        "sbsa.json": [{"MetricName": "stuck", "MetricExpr": "1", "MetricGroup": "Top"}],
        "maker/model/all.json": [
            {"ArchStdEvent": "ld_spec"},
            {"ArchStdEvent": "stuck", "MetricExpr": "cs / 2"},
        ],
    }
    (tmp_path / "maker/model").mkdir(parents=True)
    for name, entries in files.items():
        (tmp_path / name).write_text(json.dumps(entries))
    event, metric = listed("--pmu-events", tmp_path / named, "vendor", "Top")
    assert (event["name"], event["terms"]) == ("LD_SPEC", "event=0x70")
    assert (metric["name"], metric["expr"]) == ("stuck", "cs / 2")


def test_a_folder_may_hold_files_that_name_nothing_and_a_folder_for_its_chip(tmp_path):
    files = {
        "counter.json": [{"Unit": "core", "CountersNumFixed": "4", "CountersNumGeneric": "8"}],
        "metricgroups.json": {"Memory": "What waits for memory"},
        "pipeline.json": [{"EventName": "in_core", "EventCode": "0x1"}],
        "sys/memory.json": [{"EventName": "beside_it", "ConfigCode": "0x2", "Unit": "ddr"}],
    }
    (tmp_path / "sys").mkdir()
    for name, entries in files.items():
        (tmp_path / name).write_text(json.dumps(entries))
    rows = listed("--pmu-events", tmp_path, "vendor")
    assert [row["name"] for row in rows] == ["in_core", "beside_it"]


def test_vendor_files_that_cannot_be_used_are_named(tmp_path):
    assert "no .json file" in run("list", "--pmu-events", tmp_path, status=2).stderr
    assert "No such file" in run("list", "--pmu-events", tmp_path / "none", status=2).stderr
    assert "larger than 16 MB" in run("list", "--pmu-events", "/dev/zero", status=2).stderr


@pytest.mark.parametrize(
    "asked, notice",
    [
        ("-e cpu-clock -c 100", r"'cpu-clock' every \d{5,} ns"),
        ("-e faults -F 99", "'faults' are the kernel's guesses"),
        ("-e cs:u", "'cs:u' gives no samples"),
    ],
)
def test_sampling_that_cannot_be_as_asked_says_so(asked, notice):
    assert re.search(notice, " ".join(summary(*asked.split(), "--", "true")["notices"]))


def test_an_event_counts_under_the_name_that_it_was_given():
    spellings = "faults,software/config=2,name=mine/,{faults}:u,faults:k"
    (row,) = summary("--global", "--counters", spellings, "--", "true")["counters"]
    counts = row["events"]
    assert counts["faults"] == counts["mine"] == counts["faults:u"] + counts["faults:k"] > 0


def with_tracefs():
    """Words to put before a command."""
    need_root()
    script = 'cd /sys/kernel; mountpoint -q tracing || mount -t tracefs nodev tracing; exec "$@"'
    mount = ["unshare", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*mount, "test", "-d", "tracing/events/syscalls"]).returncode:
        pytest.skip("needs tracefs, with the tracepoints of system calls")
    return mount


@pytest.mark.parametrize("stored", [False, True], ids=["live", "stored"])
def test_hundreds_of_tracepoints_each_keep_their_own_samples(tmp_path, stored):
    copy = "dd if=/dev/zero of=/dev/null count=1234 ibs=512 obs=256 status=none".split()
    output = ["-o", tmp_path / "all.ptop"] if stored else ["--json", "--summary"]
    command = [*with_tracefs(), PTOP, *output, "-e", "syscalls:sys_enter_*", "--", *copy]
    text = subprocess.run(command, capture_output=True, check=True).stdout
    found = reports("-i", output[1]) if stored else map(json.loads, text.splitlines())
    counts = {each["event"].removeprefix("syscalls:sys_enter_"): each["samples"] for each in found}
    assert len(counts) > 255
    assert (counts["write"], counts["exit_group"], counts["accept"]) == (2468, 1, 0)
    assert 1234 <= counts["read"] < 1250


def test_tracepoints_share_their_rings():
    rings = "grep -c perf_event /proc/$PPID/maps >&2"

    def count(events):
        command = [*with_tracefs(), PTOP, "-b", "-e", events, "--", "sh", "-c", rings]
        return int(subprocess.run(command, capture_output=True, check=True).stderr)

    assert count("syscalls:sys_enter_s*") == count("syscalls:sys_enter_read") > 0


def test_a_tracepoint_counts_system_calls():
    mount, name = with_tracefs(), "syscalls:sys_enter_write"
    copy = "dd if=/dev/zero of=/dev/null count=1234 status=none".split()
    command = [*mount, PTOP, "--json", "--summary", "--global", "--counters", name, "--", *copy]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert report["counters"][0]["events"][name] == 1234


def perf_attributes(names):
    """What perf would open for each event, or None if it rejects any."""
    command = [need_program("perf"), "stat", "-vv", "-e", ",".join(names), "true"]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        return None
    blocks = re.findall(r"^perf_event_attr:\n(.*?)^-----", result.stderr, re.M | re.S)
    fields = (
        re.findall(r"^  (?:{ \w+, )?(\w+)(?: })? +(0x\w+|\d+)", block, re.M) for block in blocks
    )
    return [{key: int(value, 0) for key, value in block} for block in fields]


def agrees(row, attribute):
    letters = row.get("modifiers", "")
    levels = {"u": "exclude_user", "k": "exclude_kernel", "h": "exclude_hv"}
    expected = {key: row.get(key, 0) for key in ("type", "config", "config1", "config2", "bp_type")}
    expected |= {"precise_ip": letters.count("p"), "exclude_host": "G" in letters}
    if set(letters) & set(levels):
        expected |= {key: letter not in letters for letter, key in levels.items()}
    return all(attribute.get(key, 0) == value for key, value in expected.items())


@pytest.mark.slow
def test_every_spelling_means_what_it_does_in_perf():
    pmus = Path("/sys/bus/event_source/devices")
    if len(list(pmus.glob("*/cpus"))) > 1:
        pytest.skip(HYBRID_CPU)
    rows = [row for kind in ("hardware", "software", "cache") for row in listed(kind)]
    names = [row[key] for row in rows for key in ("name", "alias") if key in row]
    names.remove("kept-memory")  # It is ptop's own.
    caches = "l1-d l1d L1-data l1-i l1i L1-instruction L2 d-tlb Data-TLB i-tlb bpu btb bpc".split()
    names += [f"{cache}-read-miss" for cache in caches]
    operations = "load read stores write prefetch speculative-read speculative-load".split()
    results = "refs Reference ops access misses miss".split()
    names += [f"LLC-{a}-{b}" for a, b in itertools.product(operations, results)]
    names += "branch-miss node r1a8:k faults:u faults:kh faults:G cs:pp software/config=5/u".split()
    names += "mem:0x1000 mem:0x1000:x mem:0x1000/2:w:u".split()
    # perf prints an event again each time that it retries with fewer features.
    attributes = perf_attributes(names)
    assert [row["name"] for row in listed(*names)] == names
    remaining = iter(attributes)
    for row in listed(*names):
        assert any(agrees(row, attribute) for attribute in remaining), row


@pytest.mark.slow
def test_the_cache_operations_that_perf_rejects_are_rejected():
    caches = "L1-dcache L1-icache LLC dTLB iTLB branch node".split()
    for name in map("-".join, itertools.product(caches, ("loads", "stores", "prefetches"))):
        run("list", name, status=2 if perf_attributes([name]) is None else 0)
