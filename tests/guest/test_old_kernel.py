"""Debian 11's Linux 5.10, on which none of ptop's BPF programs loads."""

import json
import re
from types import SimpleNamespace

import pytest
from pytest import approx

from guest.debian import oldest_headers
from guest.machine import X86Guest, quote
from guest.tmux import on_screen
from support.batch import share
from support.building import run_make
from support.conditions import wait_for
from support.counters import by_comm, total
from support.noise import measured
from support.paths import ROOT
from support.stacks import Stacks, check_callers

NEEDS_6_1 = "need Linux 6.1 or later, and this is 5.10"
CGROUP = "/sys/fs/cgroup/old"
PAGES = 2000


@pytest.fixture(scope="module")
def guest():
    with X86Guest("5.10") as guest:
        # The first read of a file is so slow there that the stacks that wait for it are cut.
        guest.run(f"cat {guest.workload('callers.c')} /lib/x86_64-linux-gnu/libc.so.6 >/dev/null")
        yield guest


@pytest.fixture(scope="module")
def busy(guest):
    """callers, which alone is the user's and in the cgroup, and split. Both give way to ptop."""
    callers = guest.start("nice", "-n", 10, guest.workload("callers.c"), user="user")
    split = guest.start("nice", "-n", 10, guest.workload("split.c"))
    guest.run(f"mkdir {CGROUP}; echo {callers} >{CGROUP}/cgroup.procs")
    names = f"cat /proc/{callers}/comm /proc/{split}/comm"
    wait_for(lambda: guest.run(names).stdout == "callers\nsplit\n", "both to start")
    yield SimpleNamespace(callers=callers, split=split)
    guest.run(quote("kill", callers, split))


def test_the_sources_compile_against_its_headers():
    rule = "--eval=syntax: ; $(COMPILE) -fsyntax-only $(filter sources/%,$(SOURCES))"
    flags = " ".join(f"-isystem {folder}" for folder in oldest_headers())
    result = run_make(ROOT, "-s", rule, "syntax", "WITHOUT=bpf", f"CPPFLAGS={flags}")
    assert result.returncode == 0, result.stderr


def test_a_user_has_stacks_of_their_own_command(guest):
    guest.run("sysctl kernel.perf_event_paranoid=2")
    command = *guest.profiler, "-g", "--format", "folded", "--", guest.workload("callers.c"), 3
    # The clock of an emulated CPU goes on while the other has its turn.
    stacks = Stacks.parse(guest.run(quote("taskset", "-c", 0, *command), user="user").stdout)
    whole = stacks.through("_start").through("leaf")
    assert measured(whole.total, stacks, may_be_zero=True) > stacks.through("leaf").total / 2
    check_callers(whole, tolerance=22)


def test_a_command_is_counted_by_thread(guest):
    command = guest.workload("known_faults.c"), PAGES, "threads"
    faults = by_comm(guest.summary("--per-thread", "-F", 20, "--", *command), "page-faults")
    assert measured(sum(faults.values())) == approx(6 * PAGES, rel=0.05)


def test_what_needs_a_newer_kernel_says_which(guest):
    refusal = guest.run(quote(guest.ptop, "-b", "--no-inherit", "--", "true"), status=1).stderr
    assert "needs Linux 5.13" in refusal


def test_the_three_panes_and_the_keys_that_need_bpf(guest, busy):
    with on_screen(guest, "-F", 100, "-d", 0.5, columns=160, lines=40) as screen_after:
        screen = screen_after("", "by core", "Symbols", "DSOs", "hot_a", "leaf", "[kernel]")
        assert len(re.findall(r"^ S0-D0-C[01] +\d+%", screen, re.MULTILINE)) == 2
        screen_after("o", NEEDS_6_1)


# Where BPF is tried, it ends the same way as --no-bpf. So each target takes each way only once.
@pytest.mark.parametrize(
    "target, flags",
    [
        *((target, flags) for target in ("-p", "-u", "--") for flags in ("-g", "--no-bpf")),
        *((target, flags) for target in ("-t", "-G") for flags in ("", "-g --no-bpf")),
    ],
)
def test_a_target_has_its_own_samples_and_counts(guest, busy, target, flags):
    names = {"-u": ["user"], "-G": ["old"], "--": [guest.workload("callers.c"), 1]}
    length = [] if target == "--" else ["-n", 1, "-d", 1]
    arguments = "-F", 200, "-s", "pid,dso,sym", *length, *flags.split()
    report = guest.summary(*arguments, target, *names.get(target, [busy.callers]))
    assert measured(share(report, symbol="leaf", dso="callers"), may_be_zero=True) > 0
    (pid,) = {row["pid"] for row in report["rows"] if row["dso"] != "[unsampled]"}
    assert pid != busy.split and (pid == busy.callers) == (target != "--")
    assert total(report, "context-switches") is not None
    if "-g" in flags:
        in_main = share(report, "children_percent", symbol="main")
        assert measured(in_main, may_be_zero=True) > share(report, symbol="leaf") / 2
    assert (NEEDS_6_1 in str(report["notices"])) == ("--no-bpf" not in flags)


def test_signals_are_read(guest):
    report = json.loads(guest.run(quote(guest.ptop, "--json", "-n", 1, "-s", "pid")).stdout)
    assert 0 < report["system"]["memory_available"] < report["system"]["memory_total"] <= 1 << 30
