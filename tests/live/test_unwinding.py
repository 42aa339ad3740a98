"""Stacks through code whose unwind tables are missing or odd."""

import platform
import subprocess

import pytest

from support import perf_data
from support.batch import run
from support.conditions import need_bpf, need_kernel_symbols, need_program
from support.noise import measured, shared_run
from support.paths import WORKLOADS
from support.perf_data import ROUND, SECOND, Event, pipe_form
from support.stacks import (
    CUT,
    FOLDED_AT_SWITCHES,
    GO_SWITCHES,
    LIBC_CALLS,
    Stacks,
    check_callers,
    check_go_switch,
    check_libc_calls,
    sample_stacks,
)
from support.workloads import workload

x86_64_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 machine code")


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_musl_is_unwound_by_its_instructions(flags):
    program = workload("libc_calls.c", *flags, compiler=need_program("musl-gcc"))
    stacks = sample_stacks("--", program, 0.1, *LIBC_CALLS)
    check_libc_calls(stacks)
    handlers = stacks.through("handler")
    assert handlers.matching(r";(__restore_rt|0x\w+ \[libc.so\]);handler").total == handlers.total


@pytest.mark.slow
def test_musl_is_unwound_from_a_blocked_system_call():
    need_kernel_symbols()
    program = workload("libc_calls.c", compiler=need_program("musl-gcc"))
    folded = run(*FOLDED_AT_SWITCHES, "--", program, 0.02, "sleep").stdout
    sleeps = Stacks.parse(folded).matching("do_nanosleep")
    assert sleeps.percent("main", "in_sleep", "usleep") == 100 and not sleeps.percent(CUT), sleeps


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_program_with_no_unwind_tables_has_its_callers(compiler):
    flags = "-g0", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables"
    check_callers(sample_stacks("--", workload("callers.c", *flags, compiler=compiler), 0.6))


def test_a_coroutine_is_whole_at_its_entry():
    stacks = sample_stacks("--", workload("libc_calls.c"), 0.1, "coroutine").through("in_sort")
    assert measured(stacks.matching(r"^libc_calls;[^;]+;in_coroutine;").total) == stacks.total > 0
    assert stacks.percent(CUT) == 0, stacks


@pytest.mark.slow
@x86_64_only
def test_only_generated_code_that_is_too_small_for_a_frame_counts_as_trampolines():
    small = sample_stacks("--", workload("trampolines.c"), 0.15, 11).through("evaluate")
    assert measured(small.percent("main", "outer", "evaluate", "inner", "evaluate"), small) > 98
    large = sample_stacks("--", workload("trampolines.c"), 0.1, 200).through("evaluate")
    assert large.percent(CUT) == 100, large


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [("-evp", "aes-256-gcm"), ("sha512",)], ids=lambda a: a[-1])
def test_openssl_stacks_reach_the_entry_point(algorithm):
    speed = [need_program("openssl"), "speed", "-seconds", 1, "-bytes", 16384, *algorithm]
    stacks = Stacks.parse(run("-g", "--no-bpf", "--format", "folded", "--", *speed).stdout)
    assert measured(stacks.percent(CUT), stacks) <= 2


@pytest.fixture(scope="module")
def go_switches(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "switches"
    build = [need_program("go"), "build", "-o", program, WORKLOADS / "switches.go"]
    subprocess.run(build, check=True)
    return program


@shared_run
def go_stacks(program):
    return sample_stacks("--", program, 0.2, *GO_SWITCHES)


@pytest.mark.slow
@pytest.mark.parametrize("kind", GO_SWITCHES)
def test_unwinding_follows_go_to_its_other_stacks(go_switches, kind):
    need_bpf()
    check_go_switch(go_stacks(go_switches), kind)


@pytest.mark.slow
def test_without_bpf_a_callback_has_its_go_callers(go_switches):
    found = sample_stacks("--no-bpf", "--", go_switches, 0.2, "callback").through("main.spin")
    whole = found.matching(r";runtime.main;main.main;main.inCallback;.*;main.callBack;main.spin")
    assert measured(whole.total, found) > 0.95 * found.total


def test_a_handler_on_an_alternate_stack_has_its_callers():
    need_bpf()
    found = sample_stacks("--", workload("libc_calls.c"), 0.1, "alternate_stack").through("handler")
    assert measured(found.percent("main", "in_alternate_stack", "raise"), found) > 98


DEFERRING = Event(fields=perf_data.USUAL | perf_data.CALLCHAIN)
LATER = [DEFERRING.sample(3 * SECOND, ip=0x1500), ROUND] * 3


def deferred_sample(cookie, time=SECOND):
    return DEFERRING.sample(time, ip=0x1100, cookie=cookie)


def deferred_callchain(cookie, caller, time=SECOND + 5):
    return DEFERRING.deferred_callchain(cookie, 0x1100, caller + 1, time=time)


@pytest.mark.parametrize(
    "records, callers",
    [
        ([deferred_sample(1), deferred_sample(1), deferred_callchain(1, 0x1200)], {"0x200": 2}),
        ([deferred_callchain(1, 0x1200), deferred_sample(1)], {"0x200": 1}),
        ([deferred_sample(1), *LATER, deferred_callchain(1, 0x1200, 4 * SECOND)], {"0x200": 1}),
        (
            [deferred_sample(1), deferred_sample(2), deferred_callchain(2, 0x1300)],
            {"0x300": 1, CUT: 1},
        ),
    ],
    ids=["shared", "first", "late", "missing"],
)
def test_a_deferred_callchain_joins_the_samples_with_its_cookie(tmp_path, records, callers):
    start = [DEFERRING.comm("app"), DEFERRING.map("/nowhere/app")]
    (tmp_path / "data").write_bytes(pipe_form([DEFERRING], [*start, *records]))
    stacks = Stacks.parse(run("-i", tmp_path / "data", "--format", "folded").stdout)
    found = {
        stack.split(";")[-2].split()[0]: weight // 1000
        for stack, weight in stacks.matching(";0x100 ").weights.items()
    }
    assert found == callers, stacks
