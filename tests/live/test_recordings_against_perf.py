"""ptop -i and perf report agree, on real recordings from elsewhere and on fresh ones."""

import collections
import re
import shutil
import subprocess

import pytest

from support.batch import reports, share, summary
from support.conditions import need_program
from support.noise import measured
from support.paths import shared_data
from support.workloads import workload

pytestmark = pytest.mark.slow


@pytest.fixture
def perf(tmp_path):
    def call(*arguments):
        command = [need_program("perf"), "--buildid-dir", tmp_path / "cache", *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout

    return call


@pytest.fixture
def record(perf, tmp_path):
    def call(flags, *command):
        path = tmp_path / "perf.data"
        piped = perf("record", "-qN", "--no-bpf-event", "-o", path, *flags.split(), "--", *command)
        if piped:
            path.write_bytes(piped)
        return path

    return call


def perfs_name(row):
    if row["dso"] == "[jit]":
        return "[JIT]"
    return "[kernel.kallsyms]" if row["dso"] == "[kernel]" else row["dso"]


def perfs_tables(perf, path):
    """For each event with samples, the count and the weight of each command and DSO."""
    columns = (
        "--fields",
        "sample,period,comm,dso",
        "--sort",
        "comm,dso",
        "-t",
        "\t",
        "-w",
        "20,20,20,99",
    )
    plain = "--stdio", "--no-children", "--no-group", "-g", "none"
    tables = []
    for line in perf("report", "-f", "-i", path, *plain, *columns).decode().splitlines():
        if line.startswith("# Samples:"):
            tables.append(collections.Counter())
        elif line.count("\t") == 3 and not line.startswith("#"):
            samples, weight, comm, dso = (part.strip() for part in line.split("\t"))
            # Any program that the machine has loaded can run in the workload's time.
            dso = "[bpf]" if dso.startswith("bpf_") else dso
            tables[-1][comm, dso, "samples"] += int(samples)
            tables[-1][comm, dso, "weight"] += int(weight)
    return [table for table in tables if table]


def assert_agreement(perf, path):
    # By perf's names, which keep the core PMUs of a hybrid CPU apart.
    names = re.findall(r"^cpu_.*", perf("evlist", "-f", "-i", path).decode(), re.M)
    apart = [f"-e{name}" for name in names]
    found = [each for each in reports("-i", path, "-s", "comm,dso", *apart) if each["samples"]]
    stats = perf("report", "-f", "-i", path, "--stats").decode()
    totals = re.findall(r"^(?!Aggregated).* stats:\n +SAMPLE events: +(\d+)", stats, re.M)
    assert found and [report["samples"] for report in found] == list(map(int, totals))
    for report, expected in zip(found, perfs_tables(perf, path), strict=True):
        table = collections.Counter()
        for row in report["rows"]:
            for field in ("samples", "weight"):
                table[row["comm"], perfs_name(row), field] += row[field]
        assert table == expected


def test_recordings_from_other_machines(perf):
    paths = sorted(shared_data("perf-data").iterdir())
    assert paths
    for path in paths:
        assert_agreement(perf, path)
        for report in reports("-i", path):
            assert all(row["symbol"].startswith(("0x", "[")) for row in report["rows"]), path


@pytest.mark.parametrize(
    "flags",
    [
        "-e cpu-clock",
        "-e cpu-clock -g -z",
        "-e cpu-clock,page-faults -d --buildid-mmap",
        "-e {cpu-clock,page-faults}:S",
        "-e cpu-clock --call-graph dwarf,4096 -z --sample-cpu",
        "-e cpu-clock --threads",
        "-e cpu-clock -o -",
    ],
)
def test_fresh_recordings(perf, record, flags):
    split = workload("split.c")
    command = ["sh", "-c", f"{split} 0.2 & ls -R /usr/include >/dev/null; wait"]
    if "{" in flags:  # before Linux 6.12, children do not inherit a group that is read
        command = [split, "0.2"]
    path = record(flags, *command)
    assert_agreement(perf, path)
    first = reports("-i", path)[0]
    hot_a, hot_b = share(first, symbol="hot_a"), share(first, symbol="hot_b")
    assert hot_a and hot_b and measured(hot_a / (hot_a + hot_b)) == pytest.approx(0.7, abs=0.1)


@pytest.mark.parametrize("flags", ["", "-z -o -"])
def test_recorded_stacks_are_unwound_without_frame_pointers(record, flags):
    split = workload("split.c", "-fomit-frame-pointer")
    path = record(f"-e cpu-clock:u --call-graph dwarf {flags}", split, "0.2")
    assert measured(share(summary("-i", path), "children_percent", symbol="main")) > 95


@pytest.mark.parametrize("flags", ["", "--no-buildid"])
def test_a_program_that_was_replaced_gives_no_names(record, tmp_path, flags):
    program = shutil.copy(workload("split.c"), tmp_path)
    path = record(f"-e cpu-clock:u {flags}", program, "0.1")
    shutil.copy(workload("split.c", "-Dhot_a=other_a", "-Dhot_b=other_b"), program)
    report = summary("-i", path)
    assert measured(share(report, dso="split")) > 80
    assert not [row for row in report["rows"] if row["symbol"].startswith(("hot_", "other_"))]


def test_a_later_copy_of_a_recording_does_not_vouch_for_a_later_program(record, tmp_path):
    program = shutil.copy(workload("split.c"), tmp_path)
    path = record("-e cpu-clock:u --no-buildid -k mono", program, "0.1")
    assert measured(share(summary("-i", path), symbol="hot_a")) > 50
    shutil.copy(workload("split.c", "-Dhot_a=other_a", "-Dhot_b=other_b"), program)
    report = summary("-i", shutil.copy(path, tmp_path / "copy.data"))
    assert measured(share(report, dso="split")) > 80 and share(report, symbol="other_a") == 0


def test_cgroups_where_perf_recorded_them(perf, record):
    path = record("-e cpu-clock --all-cgroups -W -d --intr-regs", workload("split.c"), "0.1")
    expected = perf("report", "-i", path, "--stdio", "-q", "--fields", "cgroup").decode().split()
    assert [row["cgroup"] for row in summary("-i", path, "-s", "cgroup")["rows"]] == expected
