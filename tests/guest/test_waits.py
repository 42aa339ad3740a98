"""The BPF programs on real kernels, and on the whole system."""

import json

from pytest import approx

from guest.machine import quote
from support.conditions import wait_for
from support.noise import measured
from support.waits import (
    BY_CAUSE,
    STUCK_THREADS,
    check_naps,
    check_stuck,
    stuck_is_ready,
    waiting_threads,
)

BRIEFLY = "-F", 20, "-d", 1, "-n", 1


def start_stuck(guest, *prefix, **options):
    pid = guest.start(*prefix, guest.workload("stuck.c"), **options)
    stat = f"cat /proc/{pid}/task/*/stat"
    wait_for(lambda: stuck_is_ready(guest.run(stat).stdout.splitlines()), "threads to block")
    return pid


def check_whole_system(guest):
    """One run, since loading is slow under emulation."""
    stuck = start_stuck(guest)
    naps = guest.workload("naps.c")
    flags = *BY_CAUSE[:-1], BY_CAUSE[-1] + ",pid", "-F", 20, "--per-thread", "-a"
    report = guest.summary(*flags, "--", naps, 20)
    guest.run(f"kill {stuck}")
    check_naps({"rows": [row for row in report["rows"] if row["comm"] == "naps"]}, tolerance=0.05)
    check_stuck(report)
    workers = [row for row in report["rows"] if row["comm"].startswith(("kworker", "ksoftirqd"))]
    assert measured(sum(row["percent"] for row in workers)) < 3
    # ptop's own threads and children are left out. Until its exec, the command has its name too.
    (command,) = {row["pid"] for row in report["rows"] if row["comm"] == "naps"}
    assert {row["pid"] for row in report["rows"] if row["comm"].startswith("ptop")} <= {command}
    switches = [
        row["events"]["context-switches"] for row in report["counters"] if "naps-" in row["id"]
    ]
    assert len(switches) == 1 and measured(switches[0]) >= 40
    return report


def test_the_whole_system(x86):
    """A spinner is held by the quota of its cgroup's parent."""
    outer = "/sys/fs/cgroup/waits-quota"
    x86.run(f"mkdir -p {outer}/inner && echo +cpu >{outer}/../cgroup.subtree_control")
    x86.run(f"echo +cpu >{outer}/cgroup.subtree_control && echo 2000 >{outer}/cpu.max")
    spinner = x86.start(x86.workload("split.c"))
    x86.run(f"echo {spinner} >{outer}/inner/cgroup.procs")
    try:
        report = check_whole_system(x86)
    finally:
        x86.run(f"echo max >{outer}/cpu.max; kill {spinner}")
        x86.run(f"until rmdir {outer}/inner; do sleep 0.1; done; rmdir {outer}")
    assert measured(waiting_threads(report, pid=spinner, reason="throttled")) > 0.5
    assert {row["pid"] for row in report["rows"] if row["reason"] == "throttled"} == {spinner}


def test_the_whole_system_on_arm64(arm64):
    check_whole_system(arm64)


def test_each_part_of_a_target_keeps_others_out(x86):
    x86.run("mkdir -p /sys/fs/cgroup/waits/inner")
    inside, elsewhere = (start_stuck(x86, "taskset", "-c", 1, user="user") for _ in range(2))
    on_cpu_0 = start_stuck(x86, "taskset", "-c", 0, user="user")
    of_root = start_stuck(x86, "taskset", "-c", 1)
    for pid in inside, on_cpu_0, of_root:
        x86.run(f"echo {pid} >/sys/fs/cgroup/waits/inner/cgroup.procs")
    report = x86.summary("--off-cpu", "-s", "pid", *BRIEFLY, "-G", "waits", "-C", 1, "-u", "user")
    x86.run(f"kill {inside} {elsewhere} {on_cpu_0} {of_root}")
    x86.run("until rmdir /sys/fs/cgroup/waits/inner /sys/fs/cgroup/waits; do sleep 0.1; done")
    assert [row["pid"] for row in report["rows"]] == [inside]
    assert measured(waiting_threads(report)) == approx(STUCK_THREADS, rel=0.2)


def test_hidden_kernel_addresses_leave_the_user_stack(x86):
    command = quote(
        *x86.profiler, "--json", "--summary", *BY_CAUSE, "--", x86.workload("naps.c"), 4
    )
    hide = "sysctl -q kernel.kptr_restrict"
    report = json.loads(x86.run(f"{hide}=2; {command} || :; {hide}=0").stdout)
    assert "clock_nanosleep" in report["rows"][0]["symbol"]
    assert "waits have no reasons" in str(report["notices"])
