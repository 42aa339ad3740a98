"""Counts of workloads whose true counts are known."""

import json
import os
import resource
import subprocess

import pytest
from pytest import approx

from support.batch import reports, run, summary
from support.conditions import need_bpf, need_program, need_root
from support.counters import by_comm, rows, total
from support.noise import measured
from support.paths import PTOP
from support.watching import CAP_BPF
from support.workloads import workload

PAGES = 5000
FAULTS = "--counters", "page-faults"
LAST_CPU = max(os.sched_getaffinity(0))


def without_bpf():
    """A prefix that leaves root only what perf events need."""
    need_root()
    return [need_program("setpriv"), f"--bounding-set=-{CAP_BPF},-sys_admin"]


@pytest.mark.parametrize("workers", ["threads", "children"])
def test_counts_outlive_the_workers(workers):
    report = summary("--per-cpu", *FAULTS, "--", workload("known_faults.c"), PAGES, workers)
    assert measured(total(report, "page-faults")) == approx(6 * PAGES, rel=0.02)


@pytest.mark.parametrize("workers", ["threads", "children"])
def test_a_running_process_s_new_workers_are_counted(spawn, workers):
    target = spawn(workload("known_faults.c"), PAGES, workers, stdin=subprocess.PIPE)
    ptop = spawn(PTOP, "--json", "-d", 0.02, *FAULTS, "-p", target.pid, stdout=subprocess.PIPE)
    ptop.stdout.readline()
    target.stdin.close()
    target.wait()
    counted = sum(total(json.loads(line), "page-faults") for line in ptop.stdout)
    assert measured(counted) == approx(6 * PAGES, rel=0.02)


def test_a_pinned_command_counts_on_its_own_cpu():
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, {LAST_CPU})}
    command = "--", workload("split.c"), 0.2
    counted = rows(summary("--per-cpu", "--counters", "task-clock", *command, **pinned))
    own = counted.pop(f"CPU{LAST_CPU}")
    assert own["metrics"]["busy"] > 0 and own["events"]["task-clock"] > 0
    assert all(row["events"]["task-clock"] == 0 for row in counted.values())


def test_iowait_steal_and_interrupts_are_of_whole_cpus_alone():
    def shares(*arguments):
        counted = rows(summary("--no-bpf", *arguments)).values()
        return [
            row["metrics"][name] for row in counted for name in ("iowait", "steal", "interrupts")
        ]

    need_root()
    whole = shares("--global", "-C", LAST_CPU, "-n", 1, "-d", 0.05, "--symbols", "none")
    assert [0 <= share <= 100 for share in whole] == [True] * 3
    assert set(shares("--global", "--", "true")) == {None}
    assert "iowait" not in run("-b", "--summary", "--", "true").stdout
    assert "iowait%" in run("-b", "--summary", "-M", "iowait", "--", "true").stdout


def test_user_and_system_time_include_children_too_brief_to_see():
    script = f"for i in 1 2 3 4 5 6 7 8 9 10; do {workload('split.c')} 0.03; done"
    shares = "-M", "known=(user_time + system_time) / busy_time", "-M", "own=user_time / busy_time"
    (row,) = summary("--global", *shares, "--", "sh", "-c", script)["counters"]
    assert measured(row["metrics"]["known"]) == approx(1, abs=0.01)
    assert measured(row["metrics"]["own"]) > 0.7


def test_a_brief_command_has_user_time():
    assert total(summary("--global", "--counters", "user_time", "--", "true"), "user_time") >= 0


def test_an_event_that_the_machine_lacks_is_null():
    report = summary("--counters", "software/config=999/,page-faults", "--", "true")
    assert total(report, "software/config=999/") is None and total(report, "page-faults") > 0
    assert any("config=999" in notice for notice in report["notices"])


def test_switches_in_user_mode_are_not_a_count_of_zero():
    report = summary("--global", "--counters", "cs:u", "--", "sleep", 0.05)
    assert total(report, "cs:u") is None
    assert any("cs:u" in notice for notice in report["notices"])


def test_a_spinning_cpu_is_busy_in_every_short_interval(spawn):
    need_root()
    spinner = spawn(workload("split.c"))
    os.sched_setaffinity(spinner.pid, {LAST_CPU})
    _, *later = reports("--per-cpu", "-C", LAST_CPU, "-d", 0.1, "-n", 4)
    assert len(later) == 3
    for report in later:
        assert measured(rows(report)[f"CPU{LAST_CPU}"]["metrics"]["busy"]) == approx(100, abs=0.1)


@pytest.mark.parametrize("workers", ["threads", "children"])
def test_by_thread_each_worker_has_its_own_faults(workers):
    need_bpf()
    report = summary("--per-thread", *FAULTS, "--", workload("known_faults.c"), PAGES, workers)
    faults = by_comm(report, "page-faults")
    marked = {row["id"][:7] for row in report["counters"] if "page-faults" in row["estimated"]}
    assert faults.pop("known_faults") < 500
    assert sorted(faults) == ["worker1", "worker2", "worker3"]
    for number, worker in enumerate(sorted(faults), 1):
        part = (faults[worker] or 0) / (number * PAGES)
        assert part < 1.01 and (part >= 1 or worker in marked)
        # Some kernels hide a switch from BPF now and then, which costs a time slice. The guests'
        # kernels hide none, so the exact check is theirs.
        assert measured(part, worker, may_be_zero=True) > 0.5


def test_by_thread_without_bpf_loses_nothing():
    command = [*without_bpf(), PTOP, "--json", "--summary", "--per-thread", *FAULTS, "--"]
    command += [workload("known_faults.c"), str(PAGES), "threads"]
    report = json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL))
    assert "known_faults" in by_comm(report, "page-faults")
    assert measured(total(report, "page-faults")) == approx(6 * PAGES, rel=0.02)


def crowd(spawn, threads):
    process = spawn(workload("idle_crowd.c"), threads, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    return process


@pytest.mark.parametrize("bpf", [True, False])
def test_by_thread_a_sleeper_keeps_its_row(spawn, bpf):
    target = crowd(spawn, 3)
    command = [*([] if bpf else without_bpf()), PTOP, "--json", "--per-thread", "-d0.2", "-n2"]
    report = json.loads(subprocess.check_output([*command, f"-p{target.pid}"]).splitlines()[-1])
    busy = {name: row["metrics"]["busy"] for name, row in rows(report).items()}
    assert measured(busy.pop(f"idle_crowd-{target.pid}"), may_be_zero=True) > 0
    assert len(busy) == 3 and measured(sum(busy.values())) == 0


@pytest.mark.parametrize("threads, counts_events", [(50, True), (1000, False)])
def test_too_many_threads_for_the_descriptors(spawn, threads, counts_events):
    target = crowd(spawn, threads)
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (600, 600))}
    flags = "--global", *FAULTS, "-d", 0.3, "-n", 1, "-p", target.pid
    report = summary("--no-bpf", *flags, **limit)
    assert any("descriptor limit" in notice and "600" in notice for notice in report["notices"])
    assert measured(rows(report)["all"]["metrics"]["busy"], may_be_zero=True) > 0
    assert (total(report, "page-faults") is not None) == counts_events
    need_bpf()
    report = summary(*flags, **limit)
    assert total(report, "page-faults") is not None
    assert not any("descriptor" in notice for notice in report["notices"])


def test_an_unknown_cgroup_is_wrong_usage():
    for name in "no/such/group", "../..":
        assert f"'{name}'" in run("-b", "-G", name, status=2).stderr
