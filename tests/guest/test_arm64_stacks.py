"""Unwinding on arm64: the link register, signed return addresses and the kernel's signal frame."""

import pytest

from guest.cross import arm64_musl_workload
from guest.machine import quote
from support.stacks import (
    FOLDED,
    FOLDED_AT_SWITCHES,
    FRAME_KINDS,
    LIBC_CALLS,
    Stacks,
    check_callers,
    check_frame_kind,
    check_libc_calls,
    check_spawn,
)

BARE = ("-fomit-frame-pointer",)
SIGNED = "-mbranch-protection=standard"


def sample(guest, *command):
    """On one CPU, since the clock of an emulated CPU goes on while the other has its turn."""
    arguments = ["taskset", "-c", 0, *guest.profiler, *FOLDED, "-e", "cpu-clock", "--", *command]
    return Stacks.parse(guest.run(quote(*arguments)).stdout)


@pytest.mark.parametrize("flags", [BARE, (*BARE, SIGNED)], ids=["plain", "signed"])
def test_a_leaf_has_both_its_callers(arm64, flags):
    check_callers(sample(arm64, arm64.workload("callers.c", *flags), 0.3), tolerance=10)


def test_unwinding_passes_through_hard_frames(arm64):
    # clang 14, which builds the guest's programs, does not describe arm64 epilogues.
    kinds = [kind for kind in FRAME_KINDS if kind != "epilogue"]
    stacks = sample(arm64, arm64.workload("frames.c", SIGNED), 0.02, *kinds)
    for kind in kinds:
        check_frame_kind(stacks, kind, may_be_zero=True)


def test_musl_is_unwound_by_its_instructions(arm64):
    check_libc_calls(sample(arm64, arm64_musl_workload("libc_calls.c"), 0.02, *LIBC_CALLS))


def test_unwinding_passes_through_clone(arm64):
    command = [arm64.workload("frames.c", SIGNED), 0.02, "spawn"]
    check_spawn(arm64.run(quote(*arm64.profiler, *FOLDED_AT_SWITCHES, "--", *command)).stdout)
