"""Waiting time, on workloads whose waits are known."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support.batch import reports, share, summary
from support.conditions import need_bpf, need_program, wait_for
from support.noise import measured
from support.paths import BUILD, PTOP, WORKLOADS
from support.skips import NO_DISK
from support.waits import (
    BY_CAUSE,
    check_naps,
    check_stuck,
    stuck_is_ready,
    under,
    waiting_threads,
)
from support.workloads import workload

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
MORE_THAN_FIT = 10000 + 256 * os.cpu_count()


@pytest.fixture(autouse=True)
def bpf():
    need_bpf()


@pytest.fixture
def stuck(spawn):
    pid = spawn(workload("stuck.c")).pid
    tasks = Path(f"/proc/{pid}/task")
    wait_for(lambda: stuck_is_ready(map(Path.read_text, tasks.glob("*/stat"))), "threads to block")
    return pid


def run_under(*prefix, status=0):
    command = [*prefix, PTOP, "--json", "--summary", *BY_CAUSE, "--", workload("naps.c"), "6"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == status, result.stderr
    return result


def test_two_callers_at_one_depth_keep_their_shares():
    report = summary(*BY_CAUSE, "--", workload("naps.c"), 12)
    check_naps(report, tolerance=0.03)
    assert report["event"] == "off-cpu"
    assert measured(share(report, "weight", reason="sleep")) == approx(12 * 50e6, rel=0.15)


def test_threads_that_were_blocked_before_show_in_every_refresh(stuck):
    # More refreshes than a stack's copy lasts unless it is in use.
    for report in reports(*BY_CAUSE, "-p", stuck, "-d", 0.2, "-n", 7):
        check_stuck(report)
        assert report["cut_percent"] == 0


def test_only_the_named_thread_shows(stuck):
    tid = max(map(int, os.listdir(f"/proc/{stuck}/task")))
    report = summary("--off-cpu", "-s", "tid", "-t", tid, "-d", 0.1, "-n", 1)
    assert [row["tid"] for row in report["rows"]] == [tid]


def test_fast_switching_keeps_callers_and_wakers_apart():
    report = summary(*BY_CAUSE, "--", workload("rally.c"), 20000)
    strokes = {row["symbol"] for row in report["rows"] if row["symbol"].startswith("stroke_")}
    assert len(strokes) == 20
    woken = {(row["comm"], row["waker"]) for row in report["rows"] if row["reason"] == "pipe"}
    assert {pair for pair in woken if pair[1]} == {("rally", "partner"), ("partner", "rally")}
    # Each round, each of the two comes back onto the CPU once.
    assert measured(share(report, "samples", reason="run queue")) == approx(40000, rel=0.05)
    assert measured(report["lost"]) == 0 and measured(report["cut_percent"]) < 1


def test_a_preempted_thread_waits_in_its_own_function():
    spin = f"{workload('split.c')} 0.25"
    cpu = min(os.sched_getaffinity(0))
    report = summary(*BY_CAUSE, "--", "taskset", "-c", cpu, "sh", "-c", f"{spin} & {spin}; wait")
    queued = share(report, "weight", comm="split", reason="run queue")
    in_place = sum(share(report, "weight", symbol=name) for name in ("hot_a", "hot_b"))
    # Asking for its CPU time is another chance for the kernel to see that its turn is over.
    asking = sum(row["weight"] for row in report["rows"] if "clock_gettime" in row["symbol"])
    assert (
        measured(queued) > 0.35e9
        and measured(in_place) > 0.25 * queued
        and measured(in_place + asking) > 0.8 * queued
    )


def test_waits_before_an_exec_keep_their_names():
    script = "import os, time; time.sleep(0.05); os.execvp('sleep', ['sleep', '0.3'])"
    report = summary(*BY_CAUSE, "-d", 60, "--", "/usr/bin/python3", "-S", "-c", script)
    before = share(report, comm="python3", reason="sleep")
    assert before > 0 and under(report, "Py_BytesMain", reason="sleep") == approx(before, abs=0.01)


def test_writing_through_is_waiting_for_the_disk():
    kind = subprocess.check_output(["stat", "-f", "-c", "%T", BUILD], text=True).strip()
    if kind not in ("ext2/ext3", "xfs", "btrfs"):
        pytest.skip(NO_DISK)
    file = BUILD / "written-through"
    report = summary(*BY_CAUSE, "--", "dd", "if=/dev/zero", f"of={file}", "oflag=sync", "count=20")
    file.unlink()
    assert measured(share(report, reason="disk")) > share(report, reason="other")


@pytest.mark.slow
def test_goroutines_with_neighbouring_stacks_are_recognised(tmp_path):
    program = tmp_path / "dozers"
    subprocess.run(
        [need_program("go"), "build", "-o", program, WORKLOADS / "dozers.go"], check=True
    )
    report = summary(*BY_CAUSE, "--", program)
    assert measured(report["cut_percent"]) < 1 and under(report, "main.doze", reason="sleep") > 0
    first_frames = [row for row in report["rows"] if row["symbol"].startswith("runtime.mstart.")]
    assert (
        sum(row["children_percent"] for row in first_frames) >= under(report, "runtime.sysmon") > 0
    )


@pytest.mark.slow
def test_an_event_loop_s_large_frame_does_not_cut_its_stack():
    report = summary(*BY_CAUSE, "--", need_program("node"), "-e", "setTimeout(() => {}, 1000)")
    assert (
        measured(under(report, "_start", reason="poll")) > 5 and measured(report["cut_percent"]) < 2
    )


def test_endless_new_stacks_are_cut_but_their_time_is_kept():
    report = summary(*BY_CAUSE, "--", workload("maze.c"), 6000)
    assert measured(report["lost"]) == 0 and under(report, "go_left") > 0
    assert measured(share(report, "samples", reason="run queue")) > 0.9 * 6000
    # On a very busy machine the stacks come slowly enough for all of them to be copied.
    assert measured(report["cut_percent"], may_be_zero=True) > 0


def overflow(spawn, *options):
    """The reports of a ptop that was stopped while more threads ran than it has room for."""
    throng = spawn(workload("throng.c"), MORE_THAN_FIT, **PIPES)
    ptop = spawn(PTOP, "--json", "-E", 3, "-F", 10, "-d", 0.1, "-p", throng.pid, *options, **PIPES)
    ptop.stdout.readline()
    ptop.send_signal(signal.SIGSTOP)
    print(file=throng.stdin, flush=True)
    throng.stdout.readline()
    ptop.send_signal(signal.SIGCONT)
    throng.stdin.close()
    return [json.loads(line) for line in ptop.stdout]


def test_overflow_is_shown(spawn):
    after = overflow(spawn, "--off-cpu", "--per-thread")
    assert measured(sum(report["lost"] for report in after)) > 1000
    assert any("More threads ran" in str(report["notices"]) for report in after)


def test_a_pid_namespace_has_its_own_ids():
    report = json.loads(run_under("unshare", "--pid", "--fork", "--mount-proc").stdout)
    check_naps(report, tolerance=0.05)
    assert measured(waiting_threads(report)) <= 1.05


def test_missing_rights_are_named():
    without = "setpriv", "--bounding-set=-bpf,-sys_admin", "--inh-caps=-all"
    message = run_under(*without, status=1).stderr
    assert "CAP_BPF" in message and "libbpf" not in message


def test_missing_btf_is_named():
    hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    message = run_under("unshare", "--mount", "sh", "-c", hide, "-", status=1).stderr
    assert "CONFIG_DEBUG_INFO_BTF" in message and "libbpf" not in message


def programs_held_by(pid):
    texts = map(Path.read_text, Path(f"/proc/{pid}/fdinfo").iterdir())
    lines = (line.split() for text in texts for line in text.splitlines())
    return {int(words[1]) for words in lines if words[0] == "prog_id:"}


def test_nothing_is_loaded_with_no_bpf_or_left_after_a_crash(spawn, stuck):
    def start(*options):
        ptop = spawn(PTOP, "--json", "-d", 0.05, "-p", stuck, *options, **PIPES)
        ptop.stdout.readline()
        ptop.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, ptop.pid, os.WSTOPPED)
        return ptop

    def loaded():
        listing = subprocess.check_output([need_program("bpftool"), "--json", "prog", "list"])
        return {program["id"] for program in json.loads(listing)}

    assert not programs_held_by(start("--no-bpf", "--per-thread", "-g").pid)
    ptop = start("--off-cpu", "--per-thread")
    programs = programs_held_by(ptop.pid)
    assert programs and programs <= loaded()
    ptop.kill()
    wait_for(lambda: not programs & loaded(), "the programs to go")
