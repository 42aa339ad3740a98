"""Each way to name a target, and targets that change shape."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support.batch import reports, run, share, summary, user_code
from support.cgroups import Cgroup
from support.conditions import may_sample, need_bpf, need_root, wait_for
from support.counters import total
from support.naming import Watcher
from support.noise import measured
from support.paths import PTOP
from support.watching import as_user, go, halt, open_files, ready, results, watch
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


def also_with(*variants):
    """Runs a test with no flags and, among the slow tests, with each of these."""
    slow = (pytest.param(flags.split(), id=flags, marks=pytest.mark.slow) for flags in variants)
    return pytest.mark.parametrize("flags", [pytest.param([], id="plain"), *slow])


BRIEF_PROCESSES = "sh", "-c", "for i in $(seq 1500); do /bin/true; done"


# Whole milliseconds would keep in step with the ticks at which a busy machine switches tasks.
@pytest.mark.parametrize("events", ["cpu-clock/freq=99/", "cpu-clock/period=10309278/,faults"])
def test_processes_that_are_briefer_than_a_period_have_their_share(spawn, events):
    need_root()
    running(spawn)
    counters = "--counters", "task-clock", "--global"
    report = reports("--summary", "-e", events, "-s", "comm", *counters, "--", *BRIEF_PROCESSES)[0]
    # A process whose records a slow ptop has lost goes by its pid.
    assert {row["comm"] for row in report["rows"] if row["comm"][0] != ":"} <= {"true", "sh", "seq"}
    assert measured(share(report, "weight")) == approx(total(report, "task-clock"), rel=0.5)
    assert measured(share(report, comm="true")) > 40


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


@also_with("-g")
def test_a_user_has_brief_newcomers_from_their_start(public, flags):
    need_bpf()
    job = " ".join([*as_user(STRANGER), public(workload("brief.c")), "0.004"])
    script = f"for i in $(seq 60); do {job}; done"
    report = summary(*flags, "-u", STRANGER, "-F", 1999, "-s", "comm", "--", "sh", "-c", script)
    seconds = share(report, "cpu_percent", comm="brief") / 100 * report["seconds"]
    assert measured(seconds) == approx(0.28, abs=0.06) and not share(report, comm="sh")


@also_with("-g", "--no-bpf")
def test_a_task_that_becomes_another_users_leaves(spawn, public, flags):
    need_root()
    script = 'echo ready; read go; exec "$@"'
    target = ready(
        spawn, "sh", "-c", script, "-", *as_user(STRANGER), public(workload("split.c")), 0.3
    )
    ptop = watch(spawn, *flags, "--summary", "-p", target.pid, "-u", 0, "-s", "comm")
    go(target)
    assert measured(share(results(ptop)[0], "samples", comm="split"), may_be_zero=True) < 5


def family_of_three(spawn):
    """A shell that waits, with a child and a grandchild that work."""
    program = workload("split.c")
    script = f"{program} & sh -c '{program} & echo $!; wait' & read go; {program} 0.2; wait"
    shell = spawn("sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    return shell, int(shell.stdout.readline())


@also_with("-g", "--no-bpf -g")
def test_a_process_brings_the_descendants_that_it_has(spawn, flags):
    shell, grandchild = family_of_three(spawn)
    stranger = running(spawn)
    report = summary(*flags, "-p", shell.pid, "-n", 1, "-d", 0.4, "-s", "pid,sym")
    pids = {row["pid"] for row in report["rows"] if row["symbol"] == "hot_a"}
    assert len(pids) == 2 and grandchild in pids and stranger.pid not in pids


@also_with("-g", "--no-bpf", "--no-bpf -g")
def test_no_inherit_keeps_to_the_named_process_and_its_threads(spawn, flags):
    shell, _ = family_of_three(spawn)
    threaded = ready(spawn, workload("family.c", "-no-pie"), "thread")
    named = "--no-inherit", "-p", f"{shell.pid},{threaded.pid}"
    ptop = watch(spawn, *flags, *named, "--summary", "--counters", "task-clock", "-s", "comm")
    go(shell)
    go(threaded)
    threaded.wait()
    (report,) = results(ptop, signal.SIGINT)
    assert share(report, comm="worker") > 0 and not share(report, comm="split")
    sampled = share(report, "cpu_percent") / 100 * report["seconds"]
    assert measured(total(report, "task-clock") / 1e9) == approx(sampled, rel=0.15)


def test_ptop_is_not_among_the_descendants_of_its_shell():
    script = f'"$0" --json -s comm -p $$ -- {workload("split.c")} 0.1; :'
    assert '"split"' not in subprocess.check_output(["sh", "-c", script, PTOP], text=True)


@also_with("--no-bpf -g")
def test_a_target_that_dies_while_ptop_attaches_ends_the_run(spawn, flags):
    target = ready(spawn, workload("pool.c"), "threads", 1000, 200)
    ptop = spawn(
        PTOP, "--json", "-d", 0.1, *flags, "-p", target.pid, stdout=subprocess.PIPE, text=True
    )

    def has_listed_threads():
        """Before that it opens libbpf.so, and tries perf events that get no ring."""
        has_ring = "[perf_event]" in Path(f"/proc/{ptop.pid}/maps").read_text()
        return has_ring or any("anon_inode:bpf" in link for link in open_files(ptop.pid))

    wait_for(has_listed_threads, "ptop to attach")
    halt(ptop)
    target.kill()
    target.wait()
    assert measured(len(results(ptop, signal.SIGCONT))) <= 5


def test_a_flat_profile_has_the_time_in_bpf_maps():
    """The kernel drops the samples there of any event that has a BPF program."""
    need_root()
    report = summary("-e", "cpu-clock", "--", workload("bpf_maps.c"), 0.3)
    assert measured(share(report, "weight")) == approx(0.3e9, rel=0.15)


def test_a_cgroup_goes_by_its_printed_name_its_folder_and_its_containers_id(spawn):
    container = os.urandom(32).hex()
    with Cgroup(prefix=f"docker-{container}.") as cgroup:
        inside, _ = running(spawn, *cgroup.launcher), running(spawn)
        flags = "-n", 1, "-d", 0.2, "-s", "pid,cgroup"
        (row,) = summary("-p", inside.pid, *flags)["rows"]
        for name in row["cgroup"], cgroup.folder, container[:12]:
            assert [row["pid"] for row in summary("-G", name, *flags)["rows"]] == [inside.pid]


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


@also_with("-g", "--no-bpf")
def test_a_setuid_exec_leaves_no_gap(spawn, public, flags):
    need_root()
    program = public(workload("brief.c"))
    os.chown(program, STRANGER, STRANGER)
    os.chmod(program, 0o4755)
    brief = f"for i in $(seq 20); do {program} 0.015; done"
    target = ready(spawn, "sh", "-c", f"echo ready; read go; {brief}; exec {program} 0.3")
    ptop = watch(spawn, *flags, "--summary", "-e", "cpu-clock", "-s", "comm", "-p", target.pid)
    go(target)
    assert measured(share(results(ptop)[0], "weight", comm="brief")) == approx(0.62e9, rel=0.1)


def test_without_bpf_the_stacks_of_a_setuid_program_are_attached_again(public):
    need_root()
    program = public(workload("split.c"))
    os.chown(program, STRANGER, STRANGER)
    os.chmod(program, 0o4755)
    report = summary("--no-bpf", "-g", "-F", 1999, "-s", "comm,dso,symbol", "--", program, 1)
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
