"""Call stacks of programs whose callers are known, built without frame pointers."""

import platform

import pytest

from support.batch import run, share, summary, user_code
from support.conditions import need_kernel_symbols
from support.noise import measured, shared_run
from support.sanitizers import cap_memory
from support.stacks import (
    CUT,
    FOLDED_AT_SWITCHES,
    FRAME_KINDS,
    check_callers,
    check_frame_kind,
    check_spawn,
    check_stubs,
    sample_stacks,
)
from support.workloads import workload

BARE = ("-fomit-frame-pointer",)
FRAME_POINTERS = ("-fno-omit-frame-pointer", "-momit-leaf-frame-pointer")


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", BARE),
        ("clang", BARE),
        ("gcc", (*BARE, "-static")),
        ("gcc", (*BARE, "-fno-asynchronous-unwind-tables")),
        ("gcc", (*BARE, "-fno-asynchronous-unwind-tables", "-gz=zlib")),
        ("gcc", (*BARE, "-fno-asynchronous-unwind-tables", "-gz=zlib-gnu")),
    ],
    ids=["gcc", "clang", "static", "debug_frame", "compressed", "zdebug_frame"],
)
def test_a_leaf_has_both_its_callers(compiler, flags):
    check_callers(sample_stacks("--", workload("callers.c", *flags, compiler=compiler), 0.6))


def test_frame_pointers_do_not_skip_the_caller_of_a_leaf():
    program = workload("callers.c", *FRAME_POINTERS)
    stacks = sample_stacks("--call-graph", "fp", "--", program, 0.6).through("leaf")
    assert measured(stacks.percent("main", "direct", "leaf")) == pytest.approx(70, abs=6)
    assert measured(stacks.percent("compare", "leaf")) == pytest.approx(30, abs=6)


def test_children_count_recursion_once():
    report = summary("-g", "-F", 1999, "--", workload("frames.c", *BARE), 0.3, "recursion")
    with_children = share(report, "children_percent", symbol="recurse")
    assert with_children <= 100 and measured(with_children) > 90
    assert measured(share(report, symbol="recurse")) < 5
    assert measured(report["cut_percent"]) < 5


@shared_run
def hard_frames(flags):
    return sample_stacks("--", workload("frames.c", *flags), 0.15, *FRAME_KINDS)


@pytest.mark.parametrize("kind", FRAME_KINDS)
def test_unwinding_passes_through(kind):
    check_frame_kind(hard_frames(BARE), kind)


def test_unwinding_passes_through_clone():
    need_kernel_symbols()
    check_spawn(run(*FOLDED_AT_SWITCHES, "--", workload("frames.c", *BARE), 0.02, "spawn").stdout)


@pytest.mark.parametrize("flags", [(), ("-fcf-protection", "-Wl,-z,ibtplt")], ids=["plain", "ibt"])
def test_each_instruction_of_a_lazy_plt_has_its_callers(flags):
    check_stubs(*flags)


def test_frame_pointers_lead_on_past_the_copy():
    program = workload("frames.c", *FRAME_POINTERS)
    stacks = sample_stacks("--no-bpf", "--", program, 0.2, "large_frame").through("leaf")
    assert stacks.percent("main", "in_large_frame", "leaf") == 100


def repeated(count, directive):
    return f".rept {count}; {directive}; .endr"


def cut_percent_with(directives):
    """Of a program whose hot function has these in its unwind table."""
    program = workload("callers.c", *BARE, f'-DUNWIND_DIRECTIVES="{directives}"')
    report = summary("-g", "--", program, 0.2, preexec_fn=lambda: cap_memory(1 << 30))
    assert measured(share(user_code(report), symbol="leaf")) > 80
    return report["cut_percent"]


@pytest.mark.parametrize(
    "within, past",
    [
        (".cfi_offset 255, -16", ".cfi_offset 50000000, -16"),
        (repeated(64, ".cfi_remember_state"), repeated(65, ".cfi_remember_state")),
        (repeated(32_000, ".cfi_same_value 3"), repeated(33_000, ".cfi_same_value 3")),
    ],
    ids=["register", "remembered", "size"],
)
def test_an_unwind_entry_past_a_limit_costs_callers_and_no_samples(within, past):
    assert measured(cut_percent_with(within)) < 20
    assert measured(cut_percent_with(past)) > 80


def test_the_kernel_part_is_joined_to_the_user_part():
    need_kernel_symbols()
    stacks = hard_frames(BARE).through("in_kernel")
    in_call = stacks.matching(r"sys_getppid")
    assert stacks.matching(r";getppid;.*(do_syscall|el0_svc)").total > 0, stacks
    # The call itself is a few instructions of the whole way in and out.
    assert measured(in_call.total, stacks, may_be_zero=True) > 0
    assert in_call.percent("main", "in_kernel", "getppid") == 100


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the workload is x86-64 assembly")
@pytest.mark.parametrize("flags", [BARE, FRAME_POINTERS], ids=["bare", "frame_pointers"])
@pytest.mark.slow
def test_assembly_with_no_unwind_entry_has_its_true_caller_or_none(flags):
    stacks = sample_stacks("--no-inline", "--", workload("bare.c", *flags), 1)
    for name in "frameless", "spilling":
        leaf = stacks.through(name)
        assert leaf.matching(f";_start;.*;main;(often|seldom);{name}").total == leaf.total, leaf
        assert measured(leaf.percent("often"), leaf) == pytest.approx(70, abs=10)
    assert measured(stacks.through("opaque").percent(CUT, "opaque"), stacks) > 95
