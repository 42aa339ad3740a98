"""The copy of a stack's used part, on real kernels, and on the whole system."""

from guest.machine import quote
from support.deep_stacks import NAPS, WHOLE_KINDS, check_whole
from support.stacks import FOLDED_AT_SWITCHES, Stacks

# Under emulation, the largest stacks come faster than ptop can take them.
KINDS = [kind for kind in WHOLE_KINDS if kind != "large"]


def check_deep_stacks(guest, *flags):
    program = guest.workload("deep.c", "-fomit-frame-pointer")
    command = quote(*guest.profiler, *flags, "--", program, 1, "nap", *KINDS)
    stacks = Stacks.parse(guest.run(command).stdout)
    for kind in KINDS:
        check_whole(stacks, kind)
    return stacks


def test_samples_of_the_whole_system(x86):
    check_deep_stacks(x86, *FOLDED_AT_SWITCHES, "-a")


def test_waits_of_the_whole_system_leave_out_the_dwarf_children(x86):
    assert not check_deep_stacks(x86, *NAPS, "-a").matching("^ptop-dwarf").total


def test_samples_on_arm64(arm64):
    check_deep_stacks(arm64, *FOLDED_AT_SWITCHES)
