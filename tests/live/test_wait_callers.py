"""Waits that point at the program's own code, and the findings that come of them."""

import csv
import functools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from pytest import approx

from support.batch import reports, run, share, summary
from support.conditions import need_bpf, need_program, need_root, wait_for
from support.findings import findings
from support.limits import with_quota
from support.noise import measured
from support.paths import BUILD, WORKLOADS
from support.runtimes import SYSTEM, runtime_program, versions
from support.waits import BY_CALLER, waiting_threads
from support.workloads import workload

pytestmark = pytest.mark.slow

PYTHON_LOCKS = WORKLOADS / "python" / "locks.py"


@pytest.fixture(autouse=True)
def bpf():
    need_bpf()


def with_threads(process, count):
    tasks = f"/proc/{process.pid}/task"
    wait_for(lambda: len(os.listdir(tasks)) >= count, "its threads to start")
    return process.pid


def watch(*pids):
    """One report, long enough for findings."""
    return summary(*BY_CALLER, "-p", ",".join(map(str, pids)), "-d", 1, "-n", 1)


def heaviest(report, **values):
    return next(row for row in report["rows"] if values.items() <= row.items())


def check_found(report, kind, pid, words):
    """A starved ptop may cut some stacks, so even the names are measured."""
    found = [finding for finding in findings(report, kind, pid=pid) if words in finding["text"]]
    assert measured(len(found), f"{words} in {report['findings']}") == 1


def check_healthy(report, pid):
    assert measured(len(findings(report, "lock", pid=pid) + findings(report, "gil", pid=pid))) == 0


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_a_lock_has_the_function_that_waits_and_the_one_that_releases(spawn, flags):
    pid = with_threads(spawn(workload("locks.c", *flags)), 8)
    report = summary(*BY_CALLER, "-p", pid, "-d", 0.2, "-n", 1)
    released = {row["waker_caller"] for row in report["rows"] if row["caller"] == "open_ledger"}
    assert measured(len((released - {None}) ^ {"close_ledger"}), str(released)) == 0
    assert measured(share(report, reason="sleep", caller="post_entries")) > 0


def test_a_wait_in_progress_counts_once_and_whole(spawn):
    pid = with_threads(spawn(workload("locks.c"), "deadlock"), 8)
    stats = list(Path(f"/proc/{pid}/task").glob("*/stat"))
    wait_for(lambda: all(stat.read_text().split()[2] == "S" for stat in stats), "all to sleep")
    flags = *BY_CALLER, "-p", pid, "-d", 0.1, "-n", 4
    each = reports(*flags)
    for report, seconds in (each[-1], sum(r["seconds"] for r in each)), (summary(*flags), 0):
        row = heaviest(report, caller="await_work")
        assert row["waits_per_second"] * report["seconds"] == approx(3, rel=0.1)
        assert row["longest_seconds"] > 0.9 * (seconds or report["seconds"])


def test_waits_are_counted_across_refreshes_and_come_last_in_csv():
    flags = "--off-cpu", "--summary", "-s", "caller,reason", "-d", 0.03, "--format", "csv"
    rows = list(csv.DictReader(run(*flags, "--", workload("naps.c"), 6).stdout.splitlines()))
    (row,) = (row for row in rows if row["reason"] == "sleep")
    assert list(row)[-2:] == ["waits_per_second", "longest_seconds"] and row["caller"] == "nap"
    assert measured(float(row["waits_per_second"]) * float(row["seconds"])) == approx(12, abs=1)
    assert float(row["longest_seconds"]) > 0.034


def test_without_the_kernel_a_wait_is_its_last_user_frame_s():
    program = "--", workload("naps.c"), 3
    report = summary("--off-cpu", "-K", "-s", "dso,symbol,reason", *program)
    assert "nanosleep" in report["rows"][0]["symbol"] and not share(report, dso="[kernel]")
    assert share(report, "weight", reason="sleep") > 0.1e9
    stacks = run("--off-cpu", "-K", "--format", "folded", *program).stdout
    assert ";nap_long;" in stacks and "hrtimer_nanosleep" not in stacks


def test_a_waker_outside_the_target_has_no_caller(spawn):
    pid = with_threads(spawn(workload("locks.c"), "healthy"), 13)
    tasks = Path(f"/proc/{pid}/task").glob("*/comm")
    tids = ",".join(task.parent.name for task in tasks if task.read_text() == "consumer\n")
    report = summary("--off-cpu", "-s", "waker,waker_caller", "-t", tids, "-d", 0.3, "-n", 1)
    woken = {row["waker_caller"] for row in report["rows"] if row["waker"] == "producer"}
    assert woken == {None}


def test_queues_for_native_locks_are_found_and_idle_pools_are_not(spawn, tmp_path):
    pids = {}
    for mode in "mutex", "file", "deadlock", "healthy":
        program = tmp_path / mode
        program.symlink_to(workload("locks.c"))
        pids[mode] = with_threads(spawn(program, mode, __file__), 13 if mode == "healthy" else 8)
    report = watch(*pids.values())
    check_found(report, "lock", pids["mutex"], "in open_ledger; it is released by close_ledger")
    check_found(report, "lock", pids["file"], "in share_file")
    check_found(report, "lock", pids["deadlock"], "has not been released")
    check_healthy(report, pids["healthy"])


@pytest.mark.parametrize("version", versions("python"))
def test_the_gil_is_told_from_python_s_locks(spawn, version):
    python = runtime_program("python", version)
    gil, lock, healthy = (
        with_threads(spawn(python, PYTHON_LOCKS, mode), threads)
        for mode, threads in (("gil", 5), ("lock", 5), ("healthy", 13))
    )
    report = watch(gil, lock, healthy)
    check_found(report, "gil", gil, "held by add_up")
    check_found(report, "lock", lock, "in post_entries")
    check_healthy(report, healthy)
    assert measured(share(report, caller="add_up", reason="lock")) == 0
    assert measured(share(report, caller="post_entries", reason="gil")) < 0.1 * share(
        report, caller="post_entries", reason="lock"
    )
    assert measured(share(report, caller="consume", reason="lock", waker_caller="serve")) > 0


def test_a_quota_is_told_from_a_busy_cpu(spawn):
    spin = "taskset", "-c", min(os.sched_getaffinity(0)), workload("split.c")
    with with_quota(0.02) as cgroup:
        limited = [spawn(*cgroup.launcher, *spin).pid for _ in range(2)]
        free = spawn(*spin).pid
        wait_for(lambda: len(cgroup.members("cgroup.procs")) == 2, "both to enter")
        pids = ",".join(map(str, [*limited, free]))
        report = summary("--off-cpu", "-s", "pid,reason", "-p", pids, "-d", 0.25, "-n", 4)
    for pid in limited:
        assert measured(waiting_threads(report, pid=pid, reason="throttled")) > 0.4
    assert waiting_threads(report, pid=free, reason="run queue")
    assert not waiting_threads(report, pid=free, reason="throttled")


@functools.cache
def java_classes():
    folder = BUILD / "workloads" / "java-locks"
    source = WORKLOADS / "java" / "Locks.java"
    subprocess.run([need_program("javac"), "--release", "11", "-d", folder, source], check=True)
    return folder


def test_queues_for_java_s_locks_are_found_and_its_pools_are_not(spawn):
    command = runtime_program("openjdk", SYSTEM), "-cp", java_classes(), "Locks"
    pids = {mode: spawn(*command, mode).pid for mode in ("monitor", "reentrant", "healthy")}

    def has_pool(pid):
        return "pool-1-thread-8" in subprocess.getoutput(f"cat /proc/{pid}/task/*/comm")

    wait_for(lambda: all(map(has_pool, pids.values())), "the pools to start")
    report = watch(*pids.values())
    for mode in "monitor", "reentrant":
        check_found(report, "lock", pids[mode], f"in Locks.{mode}")
    check_healthy(report, pids["healthy"])
    assert measured(share(report, caller="Locks.nap", reason="sleep")) > 0


@pytest.fixture
def folder():
    """Unlike tmp_path, it is within another user's reach."""
    with tempfile.TemporaryDirectory() as name:
        yield name


@pytest.fixture
def postgres(spawn, folder):
    """Its pid, and a function that starts a session with some statements."""
    need_root()
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    programs = programs or Path(need_program("postgres")).parent
    shutil.chown(folder, "nobody")
    options = {"user": "nobody", "cwd": folder, "stdout": subprocess.DEVNULL}
    subprocess.run([programs / "initdb", "-N", "-A", "trust", "data"], check=True, **options)
    server = spawn(programs / "postgres", "-D", "data", "-k", folder, "-h", "", "-F", **options)
    address = "-h", folder, "-d", "postgres"
    wait_for(lambda: not subprocess.call([programs / "pg_isready", *address], **options), "it")

    def start(statements):
        session = spawn(programs / "psql", *address, stdin=subprocess.PIPE, text=True, **options)
        print(statements, file=session.stdin, flush=True)
        return session

    yield server.pid, start
    server.send_signal(signal.SIGQUIT)
    server.wait()


def test_postgres_behind_a_row_lock_names_the_open_transaction(postgres):
    pid, start = postgres

    def backends(state):
        listed = subprocess.getoutput(f"ps -ww -o pid,args --ppid {pid}").splitlines()
        return [line.split()[0] for line in listed if line.rstrip().endswith(state)]

    start("create table t as select 1 as n; begin; update t set n = 2;")
    (culprit,) = wait_for(lambda: backends("idle in transaction"), "the transaction")
    check_healthy(watch(pid), None)
    for _ in range(3):
        start("update t set n = 3;")
    wait_for(lambda: len(backends("waiting")) == 3, "the queue")
    report = watch(pid)
    check_found(report, "lock", None, f"; pid {culprit} is idle in transaction")
    assert measured(waiting_threads(report, reason="lock")) == approx(3, rel=0.2)
