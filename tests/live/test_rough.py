"""Short of rights, short of resources, and under strain."""

import fcntl
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support.batch import share, summary, user_code
from support.conditions import need_bpf, need_root, wait_for
from support.noise import measured
from support.paths import PTOP
from support.stacks import Stacks
from support.watching import STRANGER, as_user, go, halt, ready, results, watch
from support.workloads import workload


def finished(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60)


def test_a_user_samples_their_own_processes_and_is_told_so(spawn, public, stranger):
    own = ready(spawn, *as_user(STRANGER), public(workload("crowd.c")), "threads", 1)
    other = spawn(workload("split.c"))
    ptop = watch(spawn, "--summary", "--sort", "pid,sym", **stranger)
    go(own)
    own.wait()
    (report,) = results(ptop, signal.SIGINT)
    assert report["rows"][0]["symbol"] == "at_work" and not share(report, pid=other.pid)
    assert "only your own" in report["notices"][0] and "sudo" in report["notices"][0]
    assert all(row["events"]["context-switches"] is None for row in report["counters"])


def test_another_users_process_is_refused_with_the_remedy(spawn, stranger):
    target = spawn("sleep", 600)
    result = finished(*stranger["launcher"], stranger["program"], "-p", target.pid)
    assert result.returncode == 1 and "sudo ptop" in result.stderr


def test_a_container_that_forbids_perf_events_is_named():
    result = finished(workload("no_perf.c"), PTOP, "--json", "-n", 1)
    assert result.returncode == 1 and result.stdout == ""
    assert "seccomp" in result.stderr and "--cap-add" in result.stderr


def after_mounting(what):
    """A launcher for a mount namespace of its own."""
    need_root()
    return ["unshare", "--mount", "sh", "-c", f'mount {what} && exec "$@"', "-"]


def test_under_hidepid_own_processes_are_named_and_so_is_the_cause(spawn, public, stranger):
    hidden = [*after_mounting("-t proc -o hidepid=2 proc /proc"), *stranger["launcher"]]
    result = finished(*hidden, stranger["program"], "-p", spawn("sleep", 600).pid)
    assert result.returncode == 1 and "hidepid" in result.stderr
    command = ["--summary", "--", public(workload("split.c")), 0.2]
    (report,) = results(watch(spawn, *command, launcher=hidden, program=stranger["program"]))
    assert report["rows"][0]["symbol"] == "hot_a"


def test_without_btf_stacks_and_a_targets_counters_by_thread_still_work(spawn):
    launcher = after_mounting("-t tmpfs none /sys/kernel/btf")
    command = ["--summary", "-g", "--per-thread", "--", workload("split.c"), 0.2]
    (report,) = results(watch(spawn, *command, launcher=launcher))
    assert measured(share(report, "children_percent", symbol="main")) > 80
    assert any(row["id"].startswith("split-") for row in report["counters"])


def test_without_btf_the_whole_system_by_thread_names_the_cause():
    need_bpf()
    launcher = after_mounting("-t tmpfs none /sys/kernel/btf")
    result = finished(*launcher, PTOP, "--json", "--per-thread", "-n", 1, "-d", 0.1)
    assert "CONFIG_DEBUG_INFO_BTF" in result.stdout + result.stderr


@pytest.mark.parametrize("seconds", [1000, -1])
def test_a_time_namespace_loses_no_sample(seconds):
    need_root()
    launcher = ["unshare", "--time", "--fork", f"--monotonic={seconds}"]
    command = [PTOP, "--json", "--summary", "-e", "cpu-clock", "--", workload("split.c"), 0.3]
    report = json.loads(finished(*launcher, *command).stdout)
    assert measured(share(report, "weight")) == approx(0.3e9, rel=0.25)
    assert measured(share(user_code(report), symbol="hot_a")) == approx(70, abs=10)


@pytest.mark.parametrize("rate", [["-e", "cpu-clock/freq=9000000/"], ["-F", 999999]])
def test_a_rate_above_the_kernels_is_lowered_and_named(rate):
    report = summary(*rate, "--", "true")
    assert any("perf_event_max_sample_rate" in notice for notice in report["notices"])


def test_chains_end_at_the_kernels_limit(tmp_path):
    (tmp_path / "limit").write_text("40\n")
    launcher = after_mounting(f"--bind {tmp_path}/limit /proc/sys/kernel/perf_event_max_stack")
    program = workload("frames.c", "-fno-omit-frame-pointer")
    flags = "--call-graph", "fp", "--no-inline", "--format", "folded"
    command = [PTOP, *flags, "--", program, 0.1, "recursion"]
    stacks = Stacks.parse(finished(*launcher, *command).stdout).matching(";recurse;leaf$")
    assert stacks.matching(r";\[cut\](;recurse){39,40};leaf").total == stacks.total > 0, stacks


@pytest.mark.parametrize("flag", ["-e", "--counters"])
def test_root_is_not_told_to_use_sudo(flag):
    need_root()
    command = [PTOP, "--json", "-n", 1, "-d", 0.1, flag, "mem:0xffffffff81000000:w"]
    result = finished("setpriv", "--bounding-set=-sys_admin", *command)
    assert "ptop lacks CAP_SYS_ADMIN" in result.stdout + result.stderr


def test_with_no_locked_memory_the_rings_shrink(spawn, public, stranger):
    stranger["launcher"] = ["prlimit", "--memlock=0", *stranger["launcher"]]
    command = ["--", public(workload("split.c")), 0.3]
    (report,) = results(watch(spawn, "--summary", "-F", 20000, *command, **stranger))
    assert report["rows"][0]["symbol"] == "hot_a"


@pytest.mark.unsanitized("the sanitizer needs descriptors of its own, and hangs without them")
@pytest.mark.parametrize("limit", [4, 8, 12, 16, 20, 24, 28, 32, 40])
@pytest.mark.parametrize("flags", [[], ["--no-bpf"]], ids=["default", "no-bpf"])
def test_a_low_descriptor_limit_works_or_is_named(flags, limit):
    command = [PTOP, "--json", "--summary", *flags, "--", workload("split.c"), 0.1]
    result = finished("prlimit", f"--nofile={limit}", *command)
    assert result.returncode in (0, 1), result.stderr
    assert '"hot_a"' in result.stdout or "ulimit -n" in result.stdout + result.stderr


def test_every_sample_of_an_overflowing_ring_is_counted_or_lost(spawn):
    target = ready(spawn, workload("crowd.c"), "threads", 0)
    ptop = watch(
        spawn, "--summary", "-e", "cpu-clock", "-F", 4000, "-g", "--no-bpf", "-p", target.pid
    )
    halt(ptop)
    go(target)
    target.wait()
    (report,) = results(ptop, signal.SIGCONT)
    assert report["lost"] > 0 and measured(report["samples"] + report["lost"]) == approx(
        2000, rel=0.1
    )


def test_the_losses_of_a_users_process_outlive_it(spawn, public):
    need_root()
    user = STRANGER + 1
    launcher = ["taskset", "-c", min(os.sched_getaffinity(0)), *as_user(user)]
    program = public(workload("known_faults.c"))
    target = spawn(*launcher, program, 50000, "threads", stdin=subprocess.PIPE)
    wait_for(lambda: Path(f"/proc/{target.pid}/comm").read_text() == "known_faults\n", "the exec")
    ptop = watch(spawn, "--summary", "-e", "page-faults", "-c", 1, "-u", user)
    halt(ptop)
    target.communicate()
    ptop.send_signal(signal.SIGINT)
    (report,) = results(ptop, signal.SIGCONT)
    assert report["lost"] > 0 and measured(report["samples"] + report["lost"]) == approx(
        300000, rel=0.01
    )


def test_lost_mappings_are_made_good_from_proc(spawn):
    script = 'echo ready; read go; for i in $(seq 1500); do /bin/true; done; exec "$0"'
    target = ready(
        spawn,
        "taskset",
        "-c",
        min(os.sched_getaffinity(0)),
        "sh",
        "-c",
        script,
        workload("split.c"),
    )
    ptop = watch(spawn, "--summary", "--sort", "comm,dso,sym", "-p", target.pid)
    halt(ptop)
    go(target)
    wait_for(lambda: Path(f"/proc/{target.pid}/comm").read_text() == "split\n", "the exec")
    ptop.send_signal(signal.SIGCONT)
    spawn(workload("split.c"), 0.3).wait()
    (report,) = results(ptop, signal.SIGINT)
    assert measured(share(report, "samples", comm="split", dso="split", symbol="hot_a")) > 20


def test_a_reader_that_stalls_loses_no_sample(spawn):
    target = ready(spawn, workload("crowd.c"), "threads", 0)
    ptop = watch(spawn, "-e", "cpu-clock", "-F", 4000, "-g", "-d", 0.01, "-p", target.pid)
    fcntl.fcntl(ptop.stdout, 1031, 65536)  # F_SETPIPE_SZ, which Python 3.9 lacks
    go(target)
    target.wait()
    lines = results(ptop)
    assert measured(sum(len(str(line)) for line in lines), "the pipe never filled") > 65536
    assert measured(sum(line["lost"] for line in lines)) == 0
    assert measured(sum(line["samples"] for line in lines)) == approx(2000, rel=0.1)


@pytest.mark.slow
def test_memory_stays_bounded_while_a_reader_stalls(spawn):
    """Each fault is a cell of its own, so these would take over 150 MB."""
    rounds = "for i in $(seq 12); do $0 50000 threads </dev/null; done"
    script = f"echo ready; read go; {rounds}; echo done; read end"
    target = ready(spawn, "sh", "-c", script, workload("known_faults.c"))
    ptop = watch(spawn, "-e", "page-faults", "-s", "dcacheline", "-d", 0.1, "-p", target.pid)
    go(target)
    assert target.stdout.readline() == "done\n"
    status = Path(f"/proc/{ptop.pid}/status").read_text()
    assert measured(int(status.partition("VmHWM:")[2].split()[0])) < 125_000


@pytest.mark.parametrize("kind, count", [("threads", 10000), ("mappings", 60000)])
@pytest.mark.slow
def test_a_huge_process_is_sampled_whole(spawn, kind, count):
    need_root()
    target = ready(spawn, workload("crowd.c"), kind, count)
    ptop = watch(spawn, "--summary", "-e", "cpu-clock", "--call-graph", "fp", "-p", target.pid)
    go(target)
    (report,) = results(ptop)
    # Its half second includes the switches and interrupts under it, and not the long exit.
    at_work = share(report, "children_percent", symbol="at_work") / 100
    assert measured(at_work * share(report, "weight")) == approx(0.5e9, rel=0.15)


def test_mappings_made_while_watching_cost_no_names():
    report = summary("-K", "--", workload("crowd.c"), "mappings", 60000)
    assert measured(share(report, symbol="at_work")) > 90


@pytest.mark.slow
def test_thousands_of_forks_keep_their_names():
    report = summary("-K", "-F", 4000, "--", workload("crowd.c"), "forks", 2000)
    assert measured(report["lost"]) == 0 and share(report, dso="[unknown]") == 0
    assert measured(share(report, symbol="at_work")) > 85


def test_a_reused_pid_takes_no_names_from_its_last_owner():
    need_root()
    programs = workload("split.c", "-no-pie"), workload("crowd.c", "-no-pie")
    reset = "echo 499 >/proc/sys/kernel/ns_last_pid"
    script = f"{reset}; {programs[0]} 0.5; {reset}; {programs[1]} threads 0 </dev/null; :"
    command = [PTOP, "--json", "--summary", "-s", "pid,comm,dso,sym", "--", "sh", "-c", script]
    report = json.loads(finished("unshare", "--pid", "--fork", "--mount-proc", *command).stdout)
    for comm, symbol, percent in ("split", "hot_a", 70), ("crowd", "at_work", 100):
        assert measured(share(report, pid=500, comm=comm)) == approx(50, abs=5)
        assert measured(share(user_code(report, comm=comm), symbol=symbol)) == approx(
            percent, abs=8
        )
