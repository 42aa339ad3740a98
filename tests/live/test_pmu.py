"""Cycles and hardware counters, on stand-ins for the drivers of real PMUs."""

from dataclasses import replace

import pytest
from pytest import approx

from pmu.drivers import (
    ALDER_LAKE,
    BIG_LITTLE_ON_6_1,
    GRAVITON_3,
    MACHINES,
    SAPPHIRE_RAPIDS,
    VIRTUAL,
    ZEN_4,
)
from support.batch import reports, run, share, summary
from support.cgroups import Account, Cgroup
from support.naming import assert_split, has_notice
from support.noise import measured
from support.watching import ready, results, watch
from support.workloads import workload

slow = pytest.mark.slow
BRIEF = "-d", 0.25, "-n", 1


@pytest.fixture
def cgroup():
    with Cgroup() as group:
        yield group


@pytest.fixture
def split(spawn, cgroup):
    """The arguments that watch the 70/30 workload."""
    return "-p", spawn(*cgroup.launcher, workload("split.c")).pid


def cpu_seconds(report):
    return share(report, "cpu_percent") / 100 * report["seconds"]


def metrics(report):
    return {name for row in report["counters"] for name in row["metrics"]}


def machines(*quick):
    return [pytest.param(name, marks=[] if name in quick else slow) for name in MACHINES]


@pytest.mark.parametrize("name", machines("alder_lake", "big_little_on_6_1"))
@pytest.mark.parametrize(
    "flags",
    [[], *(pytest.param(more, marks=slow) for more in (["-g"], ["-g", "--no-bpf"]))],
    ids=str,
)
def test_shares_and_cpu_time_with_cycles(stand_in, cgroup, split, name, flags):
    machine = stand_in(MACHINES[name])
    with Account(cgroup) as account:
        report = summary(*split, *flags, "-F", 1999, "-d", 0.5, "-n", 1, **machine.options)
    assert report["event"] == "cycles" and "estimated" not in report
    assert_split(report)
    assert measured(cpu_seconds(report)) == approx(account.during(report), rel=0.1, abs=0.02)
    assert "ipc" in metrics(report)
    assert not any("ipc" in row["estimated"] for row in report["counters"])
    assert not machine.logged("open", samples=1, pinned=0)


@slow
@pytest.mark.parametrize("name", ["sapphire_rapids", "alder_lake"])
@pytest.mark.parametrize("polls", [False, True], ids=["halting", "polling"])
def test_the_whole_system_sums_to_its_busy_time(stand_in, split, name, polls):
    machine = stand_in(replace(MACHINES[name], polls_idle=polls))
    report = summary("--global", "-Mspent=busy_time", "-d", 0.5, "-n", 1, **machine.options)
    assert report["event"] == "cycles"
    assert measured(cpu_seconds(report)) == approx(report["counters"][0]["metrics"]["spent"], 0.03)


@pytest.mark.parametrize("name", machines("sapphire_rapids")[:2])
def test_a_thin_target_keeps_the_time_of_cpus_and_refreshes_with_no_sample(
    stand_in, spawn, cgroup, name
):
    """It gets about one sample in three refreshes."""
    ready(spawn, *cgroup.launcher, workload("pool.c"), "threads", 4, 200)
    flags = "-G", cgroup.name, "-F", 97, "-d", 0.02, "-n", 60, "--global", "-Mspent=busy_time"
    report = summary(*flags, **stand_in(MACHINES[name]).options)
    spent = report["counters"][0]["metrics"]["spent"]
    assert measured(cpu_seconds(report) / spent) == approx(0.93, abs=0.08)


def test_counters_that_are_only_totals_still_give_cpu_time(stand_in, spawn, cgroup):
    pool = ready(spawn, *cgroup.launcher, workload("pool.c"), "threads", 30, 1000)
    launcher = "prlimit", "--nofile=1024"
    with Account(cgroup) as account:
        flags = "--no-bpf", "-p", pool.pid, "-d", 0.5, "-n", 1
        (report,) = results(watch(spawn, *flags, launcher=launcher, **stand_in(ZEN_4).options))
    assert report["event"] == "cycles" and has_notice(report, "totals only")
    assert measured(cpu_seconds(report)) == approx(account.during(report), rel=0.15, abs=0.02)


def test_without_rights_user_cycles_share_out_user_time(stand_in, spawn, public, cgroup, stranger):
    pid = spawn(*cgroup.launcher, *stranger["launcher"], public(workload("split.c"))).pid
    with Account(cgroup) as account:
        options = {**stranger, **stand_in(ZEN_4).options}
        (report,) = results(watch(spawn, "-p", pid, "-d", 0.5, "-n", 1, **options))
    assert report["event"] == "cycles"
    assert measured(cpu_seconds(report)) == approx(account.during(report), rel=0.15, abs=0.02)


@slow
def test_one_kind_of_core_has_only_its_own_time(stand_in, spawn):
    pids = ",".join(str(spawn("taskset", "-c", cpu, workload("split.c")).pid) for cpu in (0, 1))
    flags = "-e", "cpu_atom/cycles/", "-p", pids, "-A", "-Mspent=busy_time"
    report = summary(*flags, *BRIEF, **stand_in(ALDER_LAKE).options)
    assert measured(cpu_seconds(report)) == approx(report["counters"][1]["metrics"]["spent"], 0.01)


@pytest.mark.parametrize(
    "events, kept, gone",
    [
        ("cycles,branches", "ipc", "cache_miss_rate"),
        ("cycles,instructions,branches,branch-misses", "busy", "ipc"),
    ],
)
def test_default_columns_give_way_to_sampled_events(stand_in, split, events, kept, gone):
    report, *_ = reports(*split, *BRIEF, "-e", events, **stand_in(ZEN_4).options)
    assert kept in metrics(report) and gone not in metrics(report)


def test_a_small_pmu_with_no_watchdog_still_has_ipc(stand_in, split):
    shown = metrics(summary(*split, *BRIEF, **stand_in(VIRTUAL).options))
    assert "ipc" in shown and "branch_miss_rate" not in shown


@pytest.mark.parametrize("name", machines("zen_4", "big_little_on_6_1"))
@pytest.mark.parametrize("flags", [["--no-bpf"], pytest.param([], marks=slow)], ids=str)
def test_by_thread_a_counter_is_opened_once(stand_in, split, name, flags):
    report = summary(*split, *BRIEF, "--per-thread", *flags, **stand_in(MACHINES[name]).options)
    (row,) = report["counters"]
    assert 0.9 < row["metrics"]["ipc"] < 2.1


@pytest.mark.parametrize(
    "flags",
    [[], *(pytest.param(more, marks=slow) for more in (["-g"], ["-g", "--no-bpf"]))],
    ids=str,
)
def test_a_sampled_group_is_a_group(stand_in, split, flags):
    machine = stand_in(ALDER_LAKE)
    _, report = reports(*split, *flags, *BRIEF, "-e", "{cycles,branches}", **machine.options)
    members = machine.logged("open", config=0xC4, samples=1)
    assert report["samples"] and {member["leader"] for member in members} == {0x3C}


def test_a_sampled_group_that_cannot_fit_is_refused(stand_in, split):
    group = "{cycles,instructions,branches,branch-misses}"
    refusal = run("-b", *split, "-e", group, status=1, **stand_in(VIRTUAL).options)
    assert "'branch-misses'" in refusal.stderr and ":W" in refusal.stderr


@pytest.mark.parametrize("machine", [SAPPHIRE_RAPIDS, ALDER_LAKE], ids=["xeon", "hybrid"])
@pytest.mark.parametrize(
    "event", ["mem-loads", pytest.param("{mem-loads-aux,mem-loads:pp}", marks=slow)]
)
def test_loads_are_sampled_behind_their_leader(stand_in, split, machine, event):
    pmu = stand_in(machine)
    reports(*split, *BRIEF, "-e", event, **pmu.options)
    loads = pmu.logged("open", config=0x1CD, samples=1)
    assert loads and all(load["leader"] == 0x8203 and load["precise"] for load in loads)


def test_a_pmu_that_never_interrupts_gives_way_to_the_clock(stand_in, split):
    options = stand_in(replace(VIRTUAL, interrupts=False)).options
    report = summary(*split, *BRIEF, "-F", 1999, **options)
    assert report["event"] == "cpu-clock" and has_notice(report, "cpu-clock", "never interrupts")
    assert_split(report)
    assert "never interrupts" in run("-b", *split, "-e", "cycles", status=1, **options).stderr


def test_a_pmu_that_refuses_cycles_is_not_passed_over_in_silence(stand_in, split):
    machine = replace(VIRTUAL, pmus=(replace(VIRTUAL.pmus[0], events={}),))
    report = summary(*split, *BRIEF, **stand_in(machine).options)
    assert report["event"] == "cpu-clock" and has_notice(report, "using cpu-clock", "cycles")


@pytest.mark.parametrize(
    "machine, words",
    [
        (replace(GRAVITON_3, needs_exclude_guest=True), "virtual machines"),
        (replace(BIG_LITTLE_ON_6_1, has_ksymbol=False), "Linux 5.1"),
    ],
    ids=["exclude_guest", "ksymbol"],
)
def test_what_the_kernel_insists_on_is_done_and_said(stand_in, split, machine, words):
    report = summary(*split, *BRIEF, **stand_in(machine).options)
    assert report["event"] == "cycles" and has_notice(report, words)
    assert share(report, "cpu_percent") and "ipc" in metrics(report)
