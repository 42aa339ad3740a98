"""Folded stacks, pprof, and the files that -o writes."""

import gzip
import json
import os
import re
import subprocess

import pytest

from pmu.drivers import ZEN_4
from support import perf_data, pprof
from support.batch import run, share, summary
from support.conditions import need_program, need_root, wait_for
from support.noise import measured
from support.paths import PTOP
from support.perf_data import Event, file_form
from support.workloads import workload

ODD_NAMES = [b"a;b", b'say "hi"', b"two\nlines", b"=cmd()", b"job 12", b"#1", b"\xff\x1b[2J"]


@pytest.fixture
def odd_recording(tmp_path):
    event = Event(fields=perf_data.USUAL | perf_data.CALLCHAIN)
    records = []
    for pid, name in enumerate(ODD_NAMES, 10):
        records += [event.comm(name, pid), event.map(b"/none/" + name, pid=pid)]
        records.append(event.sample(pid, pid=pid, period=pid, callers=[0x1800]))
    (tmp_path / "odd").write_bytes(file_form([event], records))
    return tmp_path / "odd"


def folded(*arguments):
    lines = run("--format", "folded", *arguments).stdout.splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines)
    return {tuple(stack.split(";")): int(weight) for stack, weight in pairs}


def go_pprof(*arguments):
    command = [need_program("go"), "tool", "pprof", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_folded_stacks_hold_the_true_split():
    stacks = folded("-g", "--no-inline", "-F", 2000, "--", workload("split.c"), 0.3)
    hot = {stack[-1]: weight for stack, weight in stacks.items() if stack[-2] == "main"}
    assert measured(hot["hot_a"] / (hot["hot_a"] + hot["hot_b"])) == pytest.approx(0.7, abs=0.1)
    assert {stack[0] for stack in stacks if stack[-1] == "hot_a"} == {"split"}


def test_each_odd_name_stays_one_frame(odd_recording):
    stacks = folded("-i", odd_recording)
    assert all(len(stack) == 4 and stack[1] == "[cut]" for stack in stacks)
    names = {stack[0]: weight for stack, weight in stacks.items()}
    escaped = [r"a\x3bb", 'say "hi"', r"two\x0alines", "=cmd()", r"job\x2012", r"\x231"]
    assert names == {name: pid for pid, name in enumerate([*escaped, r"\xff\x1b[2J"], 10)}


def test_folded_stacks_keep_to_the_scope(odd_recording):
    assert list(folded("-i", odd_recording, "--comms", "a;b").values()) == [10]


def test_folded_events_do_not_mix(tmp_path):
    events = [Event(), Event("faults", 2, config=2)]
    (tmp_path / "two").write_bytes(file_form(events, [event.sample(1) for event in events]))
    assert [stack[0] for stack in folded("-i", tmp_path / "two")] == ["cpu-clock", "faults"]


def test_guests_are_one_frame_under_their_vcpu(tmp_path):
    event = Event(fields=perf_data.USUAL | perf_data.CALLCHAIN)
    records = [event.comm("CPU 0/KVM"), event.map("/none/qemu")]
    for period, mode in enumerate([perf_data.GUEST_KERNEL, perf_data.GUEST_USER], 1):
        records.append(event.sample(period, period=period, mode=mode, callers=[0x1800]))
    (tmp_path / "host").write_bytes(file_form([event], records))
    assert folded("-i", tmp_path / "host") == {
        ("CPU 0/KVM", "[guest kernel]"): 1,
        ("CPU 0/KVM", "[guest user]"): 2,
    }


def test_a_profile_is_gzipped_and_holds_no_control_codes(odd_recording, tmp_path):
    run("-i", odd_recording, "--format", "pprof", "-o", tmp_path / "out")
    profile = gzip.decompress((tmp_path / "out").read_bytes())
    assert rb"\xff\x1b[2J" in profile and b"\x1b[2J" not in profile


CLOCK, FAULTS = Event(), Event("faults", 2, config=2)
CYCLES, WAITS = Event("cycles", 3, type=perf_data.HARDWARE), Event("offcpu-time", 4, config=10)
CPU = "cpu/nanoseconds"


@pytest.mark.parametrize(
    "events, default, totals",
    [
        ([CLOCK], CPU, {CPU: 10}),
        ([CYCLES], "cycles/count", {"cycles/count": 30}),
        ([WAITS], "offcpu-time/nanoseconds", {"offcpu-time/nanoseconds": 40}),
        ([CLOCK, FAULTS], CPU, {CPU: 10, "faults_samples/count": 1, "faults/count": 20}),
        (
            [CYCLES, CLOCK],
            CPU,
            {
                "cycles/count": 30,
                "cpu-clock_samples/count": 1,
                "cpu-clock/nanoseconds": 10,
                CPU: 10,
            },
        ),
    ],
)
def test_cpu_time_is_the_default_type_where_it_is_known(tmp_path, events, default, totals):
    samples = [event.sample(event.id, period=10 * event.id) for event in events]
    (tmp_path / "data").write_bytes(file_form(events, samples))
    run("-i", tmp_path / "data", "--format", "pprof", "-o", tmp_path / "out")
    profile = pprof.read(tmp_path / "out")
    assert list(profile.totals.items()) == [("samples/count", 1), *totals.items()]
    assert (profile.period_type, profile.period) == (default, totals[default])
    assert profile.default_type == default.split("/")[0]


def test_cycles_give_a_cpu_profile(stand_in, tmp_path):
    """The stand-in's cycles are several a nanosecond, and the command's time is its own account."""
    script, out = '"$0" 0.3; times', tmp_path / "out"
    command = "bash", "-c", script, workload("split.c")
    times = run("--format", "pprof", "-o", out, "--", *command, **stand_in(ZEN_4).options)
    seconds = sum(map(float, re.findall(r"0m([\d.]+)s", times.stdout + times.stderr)))
    profile = pprof.read(out)
    assert list(profile.totals) == ["samples/count", "cycles/count", CPU]
    assert (profile.default_type, profile.period_type) == ("cpu", CPU)
    assert measured(profile.totals[CPU] / 1e9) == pytest.approx(seconds, rel=0.2)


@pytest.mark.slow
def test_pprof_shows_the_same_shares(tmp_path):
    data, profile, split = tmp_path / "perf.data", tmp_path / "out", workload("split.c")
    record = ["record", "-q", "-N", "-o", data, "-e", "cpu-clock", "--call-graph", "dwarf"]
    subprocess.run([need_program("perf"), *record, "--", split, "0.2"], check=True)
    run("-i", data, "--format", "pprof", "-o", profile)
    report, top = summary("-i", data), go_pprof("-top", "-noinlines", profile)
    for name in ("hot_a", "hot_b", "main"):
        flat, total = re.search(rf"(\S+)% +\S+% +\S+ +(\S+)% +{name}$", top, re.M).groups()
        assert float(flat) == pytest.approx(share(report, symbol=name), abs=0.06)
        assert float(total) == pytest.approx(
            share(report, "children_percent", symbol=name), abs=0.06
        )
    assert top.startswith("File: split")
    raw = go_pprof("-raw", profile)
    build_id = next(row["build_id"] for row in report["rows"] if row["dso"] == "split")
    assert f"{split} {build_id}" in raw and "comm:[split]" in raw and "pid:[" in raw


@pytest.mark.slow
def test_pprof_reads_odd_names_and_an_empty_profile(odd_recording, tmp_path):
    run("-i", odd_recording, "--format", "pprof", "-o", tmp_path / "odd.pb.gz")
    assert r"two\x0alines" in go_pprof("-tags", tmp_path / "odd.pb.gz")
    run("-i", odd_recording, "--comms", "none", "--format", "pprof", "-o", tmp_path / "none.pb.gz")
    assert "Samples:" in go_pprof("-raw", tmp_path / "none.pb.gz")


@pytest.mark.parametrize(
    "name, flags, start",
    [
        ("a.json", [], b"{"),
        ("a.Json", ["-b"], b"{"),
        ("a.csv", [], b"kind,"),
        ("a.folded", [], b"=cmd();"),
        ("a.PB.GZ", [], b"\x1f\x8b"),
        ("a.gz", [], b"ptop"),
        ("a.json.old", [], b"ptop"),
        ("json", [], b"ptop"),
        ("a.svg", ["--format", "text"], b"ptop"),
        ("a.csv", ["--json"], b"{"),
    ],
)
def test_the_extension_chooses_the_format(odd_recording, tmp_path, name, flags, start):
    run("-i", odd_recording, "--comms", "=cmd()", *flags, "-o", tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_file_can_be_read_while_it_grows(spawn, tmp_path):
    target, out = spawn(workload("split.c")), tmp_path / "out"
    ptop = spawn(PTOP, "--json", "-d", 0.1, "-p", target.pid, "-o", out)
    wait_for(lambda: out.exists() and out.read_text().count("\n") >= 3, "three reports")
    ptop.terminate()
    ptop.wait(60)
    assert all(json.loads(line)["version"] == 1 for line in out.read_text().splitlines())
    assert os.listdir(tmp_path) == ["out"] and out.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_by_name(odd_recording, name):
    assert summary("-i", odd_recording, "-o", name)["samples"] == len(ODD_NAMES)


def test_a_full_disk_is_an_error_and_leaves_no_file(odd_recording, tmp_path):
    need_root()
    if subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    disk = tmp_path / "disk"
    disk.mkdir()
    script = """mount -t tmpfs -o size=4k none "$1" && echo >"$1/filler" || exit
        "$2" -i "$3" --format folded -o "$1/out"; echo $?; ls -A "$1" """
    command = ["unshare", "-m", "sh", "-c", script, "sh", disk, PTOP, odd_recording]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout.split() == ["1", "filler"]
    assert "No space left on device" in result.stderr
