"""Processes that hold their locks for ever, and waits that not even SIGKILL ends."""

import contextlib
import re

import pytest

from guest.machine import on_one_kernel, quote
from support.conditions import wait_for
from support.findings import findings
from support.naming import samples, split
from support.noise import measured
from support.stuck import ReportFile, says_stuck

FLAG = "/tmp/hang"


@pytest.fixture
def guest(x86):
    """With a mount at /tmp/mount whose server never lets a caller go while it hangs."""
    x86.load_module("fuse")
    x86.run("mkdir /tmp/mount")
    command = x86.workload("hung_mount.c"), "/tmp/mount", split(prefix="far"), FLAG, "deaf"
    x86.started = [x86.start(*command)]
    wait_for(lambda: x86.run("test -e /tmp/mount/prog0", status=None).returncode == 0, "the mount")
    yield x86
    pids = quote(*x86.started)
    x86.run(f"rm -f {FLAG}; kill -9 {pids} || :; umount -l /tmp/mount; rmdir /tmp/mount")


def start(guest, *command):
    guest.started.append(guest.start(*command))
    return guest.started[-1]


def reads_signals(guest):
    """On one kernel, as that takes twice as long."""
    return guest.kernel == "6.1"


@contextlib.contextmanager
def watching(guest, pids, *arguments):
    """Gives its reports and its pid. At the end SIGTERM must end it, and its pipe."""
    program = [guest.ptop] if reads_signals(guest) else guest.profiler
    ptop = quote(*program, "--json", "-F", 499, "-p", ",".join(map(str, pids)), *arguments)
    script = f"{{ {ptop} & echo $! >/tmp/pid; wait $!; }} | cat >/tmp/reports; touch /tmp/ended"
    guest.run("rm -f /tmp/pid /tmp/ended; : >/tmp/reports")
    guest.start("sh", "-c", script)
    pid = int(wait_for(lambda: guest.run("cat /tmp/pid", status=None).stdout, "ptop"))
    guest.started.append(pid)
    yield ReportFile(lambda: guest.run("cat /tmp/reports").stdout), pid
    guest.run(f"kill {pid}")
    wait_for(lambda: guest.run("test -e /tmp/ended", status=None).returncode == 0, "its end", 20)


def hold_mmap_locks(guest, count):
    """The pids of processes whose mappings cannot be read."""
    guest.run(f"{guest.workload('mmap_holders.c')} /tmp/mount {FLAG} {count} >/dev/null 2>&1")
    names = guest.run("grep -lx mmap_holders /proc/[0-9]*/comm || :").stdout
    pids = [int(path.split("/")[2]) for path in names.split()]
    guest.started += pids
    threads = " ".join(f"/proc/{pid}/task/*/status" for pid in pids)
    blocked = f"cat {threads} | grep -c '^State:.D' || :"
    wait_for(lambda: int(guest.run(blocked).stdout) == count, "the locks to be held")
    return pids


def test_processes_that_hold_their_mmap_locks_are_unknown_until_they_let_go(guest):
    healthy = start(guest, "nice", split())
    stuck = hold_mmap_locks(guest, 24)
    with watching(guest, [healthy, *stuck], "--sort", "pid,comm,dso,symbol") as (reports, pid):
        seen = set()

        def has_seen_most(report):
            unknown = (row for row in report["rows"] if row["dso"] == "[unknown]")
            seen.update(row["pid"] for row in unknown if row["comm"] == "mmap_holders")
            return len(seen) > 20

        report = reports.until(has_seen_most, "their samples", 120)
        assert says_stuck(report, "(mmap_holders), process", "and others")
        assert not samples(report, dso="mmap_holders")
        if reads_signals(guest):
            report = reports.until(lambda report: findings(report, "stuck"), "the finding", 120)
            texts = [finding["text"] for finding in findings(report, "stuck")]
            assert all(re.match(r"mmap_holders.* stuck for \d+ s", text) for text in texts), texts
        reports.until(lambda report: samples(report, symbol="hot_a"), "the healthy one", 120)
        assert measured(len(guest.run(f"ls /proc/{pid}/task").stdout.split())) < 22
        guest.run(f"rm {FLAG}")
        reports.until(
            lambda report: samples(report, symbol="held_work") and not says_stuck(report),
            "their names",
            120,
        )


@on_one_kernel
def test_ptop_ends_though_a_server_never_answers_its_open(guest):
    guest.run("cksum /tmp/mount/prog0")
    far = start(guest, "/tmp/mount/prog0")
    wait_for(lambda: "prog0" in guest.run(f"cat /proc/{far}/maps").stdout, "the exec")
    guest.run(f"touch {FLAG}")
    with watching(guest, [far]) as (reports, _):
        reports.until(lambda report: says_stuck(report, "/tmp/mount/prog0"), "the notice", 120)
