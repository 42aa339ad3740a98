"""Hardware counters, on the arm64 guest's PMU, where an instruction takes one cycle."""

import pytest
from pytest import approx

from guest.machine import quote
from support.batch import share
from support.counters import by_comm, rows, total
from support.naming import has_notice
from support.noise import measured

INSTRUCTIONS = 300_000_000
# Twelve different names for instructions retired in user mode, for a PMU of seven counters.
TWELVE = [f"armv8_pmuv3/event=0x8,name=copy{number}/u" for number in range(12)]
CPU1 = "/sys/devices/system/cpu/cpu1/online"


@pytest.fixture
def one_cpu(arm64):
    """QEMU's counters take in the instructions of every CPU, so exact counts need only one."""
    arm64.run(f"echo 0 >{CPU1}")
    yield arm64
    arm64.run(f"echo 1 >{CPU1}")


def loop(guest, *arguments):
    return guest.summary(*arguments, "--", guest.workload("known_loop.c"), INSTRUCTIONS)


def copies(row):
    return [count for name, count in row["events"].items() if name.startswith("copy")]


def test_a_loop_of_known_length(one_cpu):
    report = loop(one_cpu, "--counters", "instructions:u")
    (row,) = report["counters"]
    assert report["event"] == "cycles"
    assert measured(row["events"]["instructions:u"]) == approx(INSTRUCTIONS, rel=0.01)
    assert measured(row["metrics"]["ipc"]) == approx(1, rel=0.01)
    assert measured(row["metrics"]["ghz"]) == approx(1, rel=0.05)
    assert row["estimated"] == []


@pytest.mark.parametrize("grouping", ["--per-cpu", "--per-thread"])
def test_twelve_events_take_turns(one_cpu, grouping):
    (row,) = loop(one_cpu, grouping, "--counters", ",".join(TWELVE))["counters"]
    assert measured(copies(row)) == [approx(INSTRUCTIONS, rel=0.01)] * 12
    assert {"copy0", "copy11", "ipc"} <= set(row["estimated"])


def test_twelve_events_take_turns_on_a_whole_cpu(one_cpu):
    load = one_cpu.start(one_cpu.workload("known_loop.c"), 1000 * INSTRUCTIONS)
    events = ",".join(["duration_time", *TWELVE])
    # By the last refresh ptop has read the kernel's symbols, and the loop has the CPU to itself.
    (row,) = one_cpu.reports("--counters", events, "-d", 0.5, "-n", 4)[-1]["counters"]
    one_cpu.run(f"kill {load}")
    assert measured(copies(row)) == [approx(row["events"]["duration_time"], rel=0.03)] * 12


def test_cycles_of_an_idle_cpu_are_not_its_speed(arm64):
    """QEMU goes on counting cycles in a halted CPU, and offers nothing that times the halts."""
    work = quote("taskset", "-c", 0, arm64.workload("known_loop.c"), INSTRUCTIONS)
    report = arm64.summary(
        "-a", "--global", "-e", "dummy", "-M", "b=busy_time", "--", "sh", "-c", f"{work}; sleep 0.2"
    )
    (row,) = report["counters"]
    assert row["events"]["cycles"] > 1.5 * 1e9 * row["metrics"]["b"] > 0
    assert row["metrics"]["ghz"] is None and row["metrics"]["ipc"] is None


def test_a_task_that_changes_cpus_is_not_scaled_up(arm64):
    half = arm64.workload("known_loop.c"), INSTRUCTIONS // 2
    script = "; ".join(quote("taskset", "-c", cpu, *half) for cpu in (0, 1))
    report = arm64.summary("--counters", "instructions:u", "--", "sh", "-c", f"sleep 1; {script}")
    assert len(rows(report)) == 2
    for row in report["counters"]:
        assert measured(row["events"]["instructions:u"]) == approx(INSTRUCTIONS / 2, rel=0.2)
        assert "instructions:u" not in row["estimated"]


def test_the_whole_system_by_thread(one_cpu):
    report = loop(one_cpu, "-a", "--per-thread", "--counters", "instructions:u")
    assert measured(by_comm(report, "instructions:u")["known_loop"]) == approx(
        INSTRUCTIONS, rel=0.01
    )


def test_a_group_that_never_runs_is_not_counted(one_cpu):
    pinned, group = [f"{event}D" for event in TWELVE[8:]], ",".join(TWELVE[:4])
    report = loop(one_cpu, "--counters", ",".join([*pinned, f"{{{group}}}"]))
    assert measured(total(report, "copy8")) == approx(INSTRUCTIONS, rel=0.01)
    assert rows(report)["S0-D0-C0"]["events"]["copy0"] is None
    assert any("no time on the PMU" in notice for notice in report["notices"])


def test_a_group_that_cannot_fit_is_refused_unless_weak(one_cpu):
    group = "{" + ",".join(TWELVE) + "}"
    refusal = one_cpu.run(quote(one_cpu.ptop, "-b", "--counters", group, "--", "true"), status=1)
    assert ":W" in refusal.stderr
    (row,) = loop(one_cpu, "--counters", f"{group}:W")["counters"]
    assert measured(copies(row)) == [approx(INSTRUCTIONS, rel=0.01)] * 12


@pytest.mark.parametrize("flags", [[], ["--no-bpf", "-g"]], ids=["cpus", "tasks"])
def test_sampling_keeps_its_counter_while_twelve_events_take_turns(one_cpu, flags):
    report = loop(one_cpu, *flags, "--counters", ",".join(TWELVE))
    assert "estimated" not in report and share(report, symbol="[unsampled]") < 5
    assert measured(share(report, "weight")) == approx(INSTRUCTIONS, rel=0.1)


@pytest.mark.parametrize("flags", [[], ["--no-bpf", "-g"]], ids=["cpus", "tasks"])
def test_sampled_events_that_take_turns_are_scaled_and_marked(one_cpu, flags):
    sampled = "-e", ",".join(f"cycles/name=cycles{number}/" for number in range(14))
    command = "--", one_cpu.workload("known_loop.c"), INSTRUCTIONS
    reports = one_cpu.reports("--summary", *flags, *sampled, "-c", 2_000_000, *command)
    assert reports[0]["estimated"] and has_notice(reports[0], "took turns")
    weights = [share(report, "weight") for report in reports]
    assert measured(weights) == [approx(INSTRUCTIONS, rel=0.35)] * 14


def test_counters_that_another_program_has_pinned(one_cpu):
    """With that program's own cycles, these take all seven."""
    pinned = ",".join(f"{event}D" for event in TWELVE[:6])
    holder = one_cpu.start(
        *one_cpu.profiler, "-b", "--counters", pinned, "-o", "/tmp/held", "-d", 0.2
    )
    one_cpu.run("until [ -s /tmp/held ]; do sleep 0.1; done")
    report = loop(one_cpu)
    one_cpu.run(f"kill {holder}; while kill -0 {holder}; do sleep 0.1; done 2>/dev/null")
    assert report["event"] == "cpu-clock" and has_notice(report, "other programs hold")
