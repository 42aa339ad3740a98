"""Each way to name a target, and targets that change shape."""

import os
import signal
from pathlib import Path

import pytest
from pytest import approx

from support.batch import reports, run, share, summary, user_code
from support.conditions import may_sample, need_root, wait_for
from support.counters import total
from support.naming import Watcher
from support.noise import measured
from support.watching import as_user, go, ready, results, watch
from support.workloads import workload

STRANGER = 54321


def assert_split(report, **values):
    own = user_code(report, **values)
    hot_a, hot_b = share(own, symbol="hot_a"), share(own, symbol="hot_b")
    assert hot_a and hot_b, report["rows"][:8]
    assert measured([hot_a, hot_b], report["rows"][:8]) == approx([70, 30], abs=5)


def assert_half(report, comm, **values):
    """That command has half of the time, and its user code has these values."""
    assert measured(share(report, comm=comm), report["rows"][:8]) == approx(50, abs=5)
    assert measured(share(user_code(report, comm=comm), **values), report["rows"][:8]) > 95


def running(spawn, *launcher, program=None):
    process = spawn(*launcher, program or workload("split.c"))
    wait_for(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "split\n", "the exec")
    return process


BRIEF_PROCESSES = "sh", "-c", "for i in $(seq 1500); do /bin/true; done"


@pytest.mark.parametrize("events", ["cpu-clock/freq=99/", "cpu-clock/period=10000000/,faults"])
def test_processes_that_are_briefer_than_a_period_have_their_share(spawn, events):
    need_root()
    running(spawn)
    counters = "--counters", "task-clock", "--global"
    report = reports("--summary", "-e", events, "-s", "comm", *counters, "--", *BRIEF_PROCESSES)[0]
    assert {row["comm"] for row in report["rows"]} <= {"true", "sh", "seq"}
    assert measured(share(report, "weight")) == approx(total(report, "task-clock"), rel=0.5)
    assert measured(share(report, comm="true")) > 40


def test_with_stacks_brief_processes_get_a_notice():
    report = summary("-g", "-e", "cpu-clock", "-F", 99, "--", *BRIEF_PROCESSES)
    assert any("brief processes" in notice for notice in report["notices"])


def test_a_command_reads_70_and_30():
    report = summary("--", workload("split.c"), 1.5)
    assert_split(report)
    assert report["event"] in ("cycles", "cpu-clock") and measured(report["lost"]) == 0


def test_cpu_percent_is_cpu_time_over_wall_time():
    report = summary("-e", "cpu-clock", "--", workload("split.c"), 1)
    assert measured(share(report, "cpu_percent") / 100 * report["seconds"]) == approx(1, rel=0.1)


@pytest.mark.parametrize("flag", ["-p", "-t"])
def test_a_running_process_reads_70_and_30(spawn, flag):
    target = running(spawn)
    running(spawn)
    report = Watcher(spawn, flag, target.pid, "--sort", "pid,dso,sym").gather(1000)
    assert_split(report)
    assert {row["pid"] for row in report["rows"]} == {target.pid}


def test_the_whole_system_has_every_process(spawn):
    need_root()
    pids = [running(spawn).pid for _ in range(2)]
    watcher = Watcher(spawn, "--sort", "pid,dso,sym")
    for pid in pids:
        assert_split(watcher.gather(1000, pid=pid), pid=pid)


def test_cpus_narrow_samples_and_counters(spawn):
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("needs two CPUs")
    inside = running(spawn, "taskset", "-c", first)
    outside = running(spawn, "taskset", "-c", others[0])
    targets = f"{inside.pid},{outside.pid}"
    report = summary("-C", first, "-p", targets, "-A", "-n", 1, "-d", 0.5, "--sort", "pid,cpu")
    assert [(row["pid"], row["cpu"]) for row in report["rows"]] == [(inside.pid, first)]
    assert [row["id"] for row in report["counters"]] == [f"CPU{first}"]


def test_a_user_has_old_processes_and_newcomers_alone(spawn, public):
    need_root()
    program = public(workload("split.c"))
    old = running(spawn, *as_user(STRANGER), program=program)
    running(spawn)
    ptop = watch(spawn, "-u", STRANGER, "--summary", "--sort", "pid,sym")
    new = spawn(*as_user(STRANGER), program, 0.5)
    new.wait()
    (report,) = results(ptop, signal.SIGINT)
    assert {row["pid"] for row in report["rows"]} == {old.pid, new.pid}
    assert share(report, "weight", pid=new.pid, symbol="hot_a") > 0


def family_report(spawn, *arguments):
    target = ready(spawn, workload("family.c", "-no-pie"), *arguments)
    ptop = watch(spawn, "-p", target.pid, "--summary", "-F", 1999, "--sort", "comm,dso,sym")
    go(target)
    return target, results(ptop)[0]


@pytest.mark.parametrize("mode", ["thread", "orphaned-thread", "fork"])
def test_later_threads_and_children_are_followed(spawn, mode):
    _, report = family_report(spawn, mode)
    assert_half(report, "family", symbol="in_parent")
    assert_half(report, "worker", symbol="in_child")


@pytest.mark.parametrize("mode", ["exec", "thread-exec"])
def test_an_exec_replaces_code_at_the_same_address(spawn, mode):
    _, report = family_report(spawn, mode, workload("split.c", "-no-pie"))
    assert_half(report, "family", dso="family", symbol="in_parent")
    assert_half(report, "split", dso="split")
    assert_split(report, comm="split")


def test_a_thread_that_is_watched_alone_is_followed_through_its_exec(spawn):
    program = workload("split.c", "-no-pie")
    target = ready(spawn, workload("family.c", "-no-pie"), "waiting-thread-exec", program)
    (tid,) = {*os.listdir(f"/proc/{target.pid}/task")} - {str(target.pid)}
    ptop = watch(spawn, "-t", tid, "--summary", "-e", "cpu-clock", "--sort", "comm")
    go(target)
    assert measured(share(results(ptop)[0], "weight", comm="split")) > 1e9


def test_a_setuid_program_is_attached_again(public):
    need_root()
    program = public(workload("split.c"))
    os.chown(program, STRANGER, STRANGER)
    os.chmod(program, 0o4755)
    report = summary("-F", 1999, "-s", "comm,dso,symbol", "--", program, 1.5)
    assert_split(report, comm="split")


def test_a_user_with_no_process_yet_gets_an_event_that_works(public):
    need_root()
    command = *as_user(STRANGER), public(workload("split.c")), 1.5
    assert_split(summary("-u", STRANGER, "-F", 1999, "--", *command))


def test_two_libraries_at_one_address_keep_their_names(spawn):
    plugins = [workload("swap_plugin.c", "-shared", "-fPIC", f"-DNAME={n}") for n in ("one", "two")]
    target, report = family_report(spawn, "plugins", *plugins)
    assert len(set(target.stdout.read().split())) == 1, "the address was not reused"
    assert_half(report, "first", symbol="one", path=str(plugins[0]))
    assert_half(report, "later", symbol="two", path=str(plugins[1]))


def test_a_command_beside_a_target_only_times_the_run(spawn):
    target = running(spawn)
    report = summary("-p", target.pid, "--sort", "pid", "--", workload("split.c"), 0.3)
    assert [row["pid"] for row in report["rows"]] == [target.pid]


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -TERM $$", 143), (":", 0)])
def test_the_status_is_the_commands(script, status):
    assert len(reports("--", "sh", "-c", script, status=status)) == 1


def test_a_command_that_cannot_run_says_so():
    result = run("--json", "--", "no-such-program", status=127)
    assert "'no-such-program'" in result.stderr and not result.stdout


def test_a_commands_output_stays_out_of_json():
    result = run("--json", "--", "echo", "hello")
    assert result.stderr == "hello\n" and result.stdout.startswith("{")


def test_a_command_ends_with_the_run():
    report = summary("-n", 1, "-d", 0.3, "--sort", "pid", "--", workload("split.c"))
    assert not Path(f"/proc/{report['rows'][0]['pid']}").exists()


def test_a_named_event_is_never_replaced():
    result = run("--json", "-e", "cycles", "--", "true", status=0 if may_sample("cycles") else 1)
    if may_sample("cycles"):
        assert '"event": "cycles"' in result.stdout
    else:
        assert "'cycles'" in result.stderr and not result.stdout


def test_a_fixed_period_weighs_each_sample_by_it():
    report = summary("-e", "cpu-clock", "-c", 2000000, "--", workload("split.c"), 0.3)
    assert all(row["weight"] == 2000000 * row["samples"] for row in report["rows"])
    assert measured(report["samples"]) == approx(150, rel=0.15)
