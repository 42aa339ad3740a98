"""CPython's functions in profiles. With -s, the first three tests print their figures."""

import re
import shutil
import struct
import subprocess

import pytest
from pytest import approx

from support.batch import run, share, summary, user_code
from support.conditions import need_bpf, need_program, wait_for
from support.noise import measured
from support.python import SCENES, SHARES, check_blocked, check_shares, python_stacks
from support.runtimes import SYSTEM, runtime_program, versions
from support.stacks import CUT, assert_some
from support.watching import ready
from support.workloads import workload

slow = pytest.mark.slow
FLAGS = "-BS"


@pytest.fixture(autouse=True)
def bpf():
    need_bpf()


@pytest.fixture(params=[pytest.param(version, marks=slow) for version in versions("python")])
def python(request):
    return runtime_program("python", request.param)


def stacks_of(*arguments, rate=1999):
    return python_stacks(
        run("-g", "--no-inline", "-F", rate, "--format", "folded", *arguments).stdout
    )


def play(python, seconds, *scenes, options=(), **settings):
    return stacks_of(*options, "--", python, FLAGS, SCENES, seconds, *scenes, **settings)


def check_callers(stacks, marker, callers):
    """The stacks that have the marker have these frames, and are whole."""
    found = stacks.matching(marker)
    assert_some(stacks, marker)
    assert measured(found.matching(callers).total, found) >= 0.99 * found.total
    assert measured(found.percent(CUT), found.through(CUT)) <= 2
    assert not found.matching("_PyEval_EvalFrameDefault|;py::").total, found


def test_a_flat_profile_has_the_true_shares(python):
    report = summary("-F", 3999, "--", python, FLAGS, SHARES, 0.6)
    shop = user_code(report, dso="[python] shop")
    print(f"flat: {share(shop, symbol='Cart.total'):.1f}")
    assert measured(share(shop, symbol="Cart.total")) == approx(70, abs=5)
    assert measured(share(shop, symbol="discount")) == approx(30, abs=5)
    assert measured(share(user_code(report), dso="[python] shop")) > 85
    assert measured(share(report, dso="[python] shares.py"), may_be_zero=True) > 0


def test_stacks_have_the_true_shares(python):
    stacks = stacks_of("--", python, FLAGS, SHARES, 0.6, rate=3999)
    print(f"stacks: {check_shares(stacks):.1f}, cut: {stacks.percent(CUT):.2f}")


def test_chains_that_alternate_are_never_mixed(python):
    stacks = play(python, 1, "alternating", rate=9999).matching(r"(?i);(left|right)")
    chain = r"(;\1_key(;\2\.__init__|;\1_items)?|;\1_items)?(;\1_leaf)?"
    native = r"(;(?!.*(left|right|__init__)).*)?$"
    possible = stacks.matching(
        rf"(?i);<module>;alternating;repeat;both;((left|right)){chain}{native}"
    )
    impossible = 100 - 100 * possible.total / stacks.total
    print(f"impossible: {impossible:.3f}")
    assert measured(impossible, set(stacks.weights) - set(possible.weights), True) < 0.05


def test_lines_have_their_own_shares():
    python = runtime_program("python", SYSTEM)
    report = summary("-F", 3999, "-s", "symbol,srcline", "--", python, FLAGS, SHARES, 0.15)
    lines = {row["srcline"] for row in report["rows"] if row["symbol"] == "Cart.total"}
    assert lines <= {f"cart.py:{line}" for line in range(2, 7)}
    head = share(report, srcline="cart.py:4")
    assert 0 < measured(head, may_be_zero=True) < share(report, srcline="cart.py:5")


def test_each_kind_of_call_has_its_caller(python):
    scenes = "callback", "generators", "coroutines", "methods", "alphabets"
    stacks = play(python, 0.08, *scenes).through("discount")
    check_callers(stacks, ";compare;", r";repeat;sort;.*ffi_call.*;qsort.*;compare;discount")
    check_callers(stacks, ";produce;", ";generators;repeat;consume;relay;produce;discount")
    check_callers(stacks, ";query;", r";coroutines;run;.*;Handle._run;(.*;)?handle;query;discount")
    methods = "Order.inherited;Base.inherited;Order.computed;Order.made;Order.captured"
    check_callers(stacks, ";methods;", f";methods;repeat;{methods};discount")
    for name in "größe", "合計", "𠮷":
        check_callers(stacks, f";{name};", f";<module>;alphabets;repeat;{name};discount")


def test_a_deep_recursion_is_whole(python):
    """Before 3.11 it has half a megabyte of native frames too, so the rate is low."""
    stacks = play(python, 0.1, "recursion", rate=199).through("discount")
    check_callers(stacks, ";descend;", ";_start;.*;recursion(;descend){1000};repeat;discount")


def test_threads_and_forks_in_a_pid_namespace_have_their_own_frames(python):
    command = need_program("unshare"), "-pf", python, FLAGS, SCENES, 0.2, "threads", "forks"
    stacks = stacks_of("--", *command)
    check_callers(stacks, ";Cart.total", ";Thread.run;first;repeat;Cart.total")
    check_callers(stacks, ";discount", ";Thread.run;(second|worker);repeat;discount")
    first, second, worker = (stacks.through(name).total for name in ("first", "second", "worker"))
    assert measured(second) == approx(first, rel=0.3)
    assert measured(worker) > 1.4 * first


def test_a_subinterpreter_is_inside_its_caller(python):
    stacks = play(python, 0.1, "subinterpreter")
    check_callers(stacks, ";discount", ";<module>;subinterpreter;(.*;)?<module>;inside;discount")


def test_code_that_is_freed_keeps_its_name(python):
    report = run("-g", "-F", 1999, "--format", "folded", "--", python, FLAGS, SCENES, 0.3, "churn")
    names = re.findall(r";outer_(\d+);inner_(\d+)", report.stdout)
    assert all(outer == inner for outer, inner in names)
    assert measured(len(set(names))) > 50
    stacks = python_stacks(report.stdout).through("compile_and_run")
    assert measured(stacks.matching(r";outer_\d+;inner_").total, stacks) > 0.6 * stacks.total


def test_waits_that_differ_only_in_python_frames_are_told_apart(python):
    stacks = play(python, 0.5, "naps", options=["--off-cpu"])
    long, short = (stacks.through("naps", name).total for name in ("nap_long", "nap_short"))
    assert measured(long / (long + short), stacks) == approx(0.7, abs=0.1)


def test_threads_that_were_blocked_already_have_their_frames(python, spawn):
    process = ready(spawn, python, FLAGS, SCENES, 0, "blocked")
    command = "ps", "-Lo", "wchan:20=", "-p", str(process.pid)
    wait_for(lambda: b"pipe" in subprocess.check_output(command), "it to block")
    check_blocked(stacks_of("--off-cpu", "-d", 0.3, "-n", 1, "-p", process.pid))


@slow
def test_the_trampolines_of_x_perf_do_not_double_frames():
    python = runtime_program("python", "3.13")
    tidily = "sh", "-c", '"$@" & wait; rm /tmp/perf-$!.map', "sh"
    stacks = stacks_of("--", *tidily, python, "-Xperf", FLAGS, SHARES, 0.3)
    check_shares(stacks, tolerance=10)
    assert not stacks.through("main").matching(";py::").total, stacks


@slow
def test_a_library_that_is_loaded_late_is_read(monkeypatch):
    prefix = runtime_program("python", "3.13").parents[1]
    monkeypatch.setenv("PYTHONHOME", str(prefix))
    command = workload("embedded_python.c"), prefix / "lib" / "libpython3.13.so", FLAGS, SHARES, 0.5
    check_shares(stacks_of("--", *command), tolerance=10)


def change_variable(program, name, position, value):
    symbols = subprocess.check_output(["objdump", "-T", program], text=True)
    address = int(re.search(rf"^(\w+) .* {name}$", symbols, re.MULTILINE)[1], 16)
    headers = subprocess.check_output(["readelf", "-lW", program], text=True)
    segments = re.findall(r"LOAD +(\w+) (\w+)", headers)
    start, offset = max((int(a, 16), int(o, 16)) for o, a in segments if int(a, 16) <= address)
    with open(program, "r+b") as file:
        file.seek(address - start + offset + position)
        file.write(struct.pack("Q", value))


@slow
@pytest.mark.parametrize(
    "variable, position, value, notice",
    [
        ("Py_Version", 0, 0x031000F0, "this is Python 3.16, and ptop reads 3.9 to 3.15"),
        ("Py_Version", 0, 0x030D00B1, "an alpha or beta of Python 3.13"),
        # Where _Py_DebugOffsets has the offset of a frame's owner.
        ("_PyRuntime", 264, 78, "has a layout that ptop does not know"),
        # And that of a thread's frame, which is taken on trust.
        ("_PyRuntime", 184, 8, "does not have its frames where ptop expects them"),
    ],
)
def test_what_is_unknown_gets_a_notice(tmp_path, monkeypatch, variable, position, value, notice):
    original = runtime_program("python", "3.13")
    monkeypatch.setenv("PYTHONHOME", str(original.parents[1]))
    program = shutil.copy(original, tmp_path / "python3")
    change_variable(program, variable, position, value)
    report = summary("-F", 4999, "--", program, FLAGS, SHARES, 0.3)
    assert notice in " ".join(report["notices"])
    assert not [row for row in report["rows"] if row["dso"].startswith("[python]")]
