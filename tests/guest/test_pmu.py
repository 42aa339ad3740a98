"""Hardware counters, on the arm64 guest's PMU, where an instruction takes one cycle."""

import pytest
from pytest import approx

from guest.machine import quote
from support.counters import by_comm, rows, total

INSTRUCTIONS = 300_000_000
# Twelve different names for instructions retired in user mode, for a PMU of seven counters.
TWELVE = [f"armv8_pmuv3/event=0x8,name=copy{number}/u" for number in range(12)]


def loop(guest, *arguments):
    return guest.summary(*arguments, "--", guest.workload("known_loop.c"), INSTRUCTIONS)


def test_a_loop_of_known_length(arm64):
    report = loop(arm64, "--per-core", "--counters", "instructions:u")
    assert report["event"] == "cycles"
    assert len(rows(report)) == 2
    assert total(report, "instructions:u") == approx(INSTRUCTIONS, rel=0.01)
    busiest = max(report["counters"], key=lambda row: row["metrics"]["busy"])
    assert busiest["metrics"]["ipc"] == approx(1, rel=0.01)
    assert busiest["metrics"]["ghz"] == approx(1, rel=0.05)
    assert busiest["estimated"] == []


@pytest.mark.parametrize("view", [["--global"], ["--per-thread"]], ids=["by-task", "by-thread"])
def test_twelve_events_take_turns(arm64, view):
    (row,) = loop(arm64, *view, "--counters", ",".join(TWELVE))["counters"]
    copies = {name: count for name, count in row["events"].items() if "copy" in name}
    assert list(copies.values()) == [approx(INSTRUCTIONS, rel=0.01)] * 12
    assert set(copies) <= set(row["estimated"])


def test_twelve_events_take_turns_on_a_whole_cpu(arm64):
    load = arm64.start("taskset", "-c", 1, arm64.workload("known_loop.c"), 1000 * INSTRUCTIONS)
    events = ",".join(["duration_time", *TWELVE])
    report = arm64.summary("--per-cpu", "-C", 1, "--counters", events, "-d", 0.3, "-n", 1)
    arm64.run(f"kill {load}")
    counts = rows(report)["CPU1"]["events"]
    copies = [count for name, count in counts.items() if "copy" in name]
    assert copies == [approx(counts["duration_time"], rel=0.1)] * 12


def test_a_task_that_changes_cpus_is_not_scaled_up(arm64):
    half = arm64.workload("known_loop.c"), INSTRUCTIONS // 2
    script = "; ".join(quote("taskset", "-c", cpu, *half) for cpu in (0, 1))
    report = arm64.summary("--per-cpu", "--counters", "instructions:u", "--", "sh", "-c", script)
    for row in report["counters"]:
        assert row["events"]["instructions:u"] == approx(INSTRUCTIONS / 2, rel=0.01)
        assert row["estimated"] == []


def test_the_whole_system_by_thread(arm64):
    report = loop(arm64, "-a", "--per-thread", "--counters", "instructions:u")
    assert by_comm(report, "instructions:u")["known_loop"] == approx(INSTRUCTIONS, rel=0.01)


def test_a_group_that_never_runs_is_not_counted(arm64):
    report = loop(arm64, "--global", "--counters", "{" + ",".join(TWELVE[:8]) + "}")
    assert total(report, "copy0") is None
    assert any("no time on the PMU" in notice for notice in report["notices"])


def test_a_group_that_cannot_fit_is_refused_unless_weak(arm64):
    group = "{" + ",".join(TWELVE) + "}"
    refusal = arm64.run(quote(arm64.ptop, "-b", "--counters", group, "--", "true"), status=1)
    assert ":W" in refusal.stderr
    report = loop(arm64, "--global", "--counters", f"{group}:W")
    assert total(report, "copy0") == approx(INSTRUCTIONS, rel=0.01)
    assert total(report, "copy11") == approx(INSTRUCTIONS, rel=0.01)
