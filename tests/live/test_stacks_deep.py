"""Stacks that are larger than the kernel's copy, of samples and of waits."""

import re
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support.batch import run, summary
from support.conditions import need_bpf, wait_for
from support.deep_stacks import KINDS, NAPS, WHOLE_KINDS, check_cut, check_whole
from support.noise import measured, shared_run
from support.stacks import CUT, Stacks, sample_stacks
from support.workloads import workload


@pytest.fixture(autouse=True)
def bpf():
    need_bpf()


def program(*flags):
    return workload("deep.c", "-fomit-frame-pointer", "-fno-stack-clash-protection", *flags)


@shared_run
def deep_stacks(action):
    flags = NAPS if action == "nap" else ("-g", "--format", "folded")
    return Stacks.parse(run(*flags, "--", program(), 6, action, *KINDS).stdout)


@pytest.mark.parametrize("action", ["burn", "nap"])
@pytest.mark.parametrize("kind", WHOLE_KINDS)
def test_callers_beyond_a_large_stack_keep_their_shares(kind, action):
    assert measured(check_whole(deep_stacks(action), kind)) == approx(70, abs=15)


@pytest.mark.parametrize("action", ["burn", "nap"])
def test_only_a_stack_past_a_limit_is_cut(action):
    assert measured(check_cut(deep_stacks(action))) < 2


def test_large_stacks_that_were_blocked_before_are_whole(spawn):
    """Together they are larger than the ring that they come through."""
    kinds = [*WHOLE_KINDS, *["large"] * 12]
    pid = spawn(program(), 1, "pause", *kinds).pid
    tasks = Path(f"/proc/{pid}/task")

    def pausing():
        return sum("pause" in path.read_text() for path in tasks.glob("*/wchan"))

    wait_for(lambda: pausing() == len(kinds), "threads to block")
    stacks = Stacks.parse(run(*NAPS, "-p", pid, "-d", 0.1, "-n", 1).stdout)
    assert stacks.percent(CUT) == 0
    assert [check_whole(stacks, kind) for kind in WHOLE_KINDS] == [100] * len(WHOLE_KINDS)


def test_a_breakpoint_s_stack_is_whole():
    """Its events are each thread's own, so they do not pass the tracker."""
    fixed = program("-no-pie")
    (address,) = re.findall(r"(\w+) T leaf\n", subprocess.check_output(["nm", fixed], text=True))
    flags = "-g", "--format", "folded", "-c", 1, "-e", f"mem:0x{address}:x"
    stacks = Stacks.parse(run(*flags, "--", fixed, 1, "nap", "untouched").stdout)
    assert check_whole(stacks, "untouched") == 70


def test_without_bpf_a_large_stack_is_cut_and_gains_no_callers():
    stacks = sample_stacks("--no-bpf", "--", program(), 3, "burn", "large", "untouched")
    for kind in "large", "untouched":
        assert stacks.through(kind, "leaf").percent(CUT, kind) == 100


def test_the_share_of_cut_stacks_is_told():
    report = summary("-g", "--", program(), 10, "burn", "too_deep", "deep")
    assert measured(report["cut_percent"]) == approx(50, abs=10)
