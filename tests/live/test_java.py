"""Java, with no flag for ptop's sake, on workloads whose true profile is known."""

import functools
import re
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support.batch import run
from support.conditions import need_bpf
from support.naming import Watcher, has_notice, samples, tool
from support.noise import measured
from support.paths import BUILD, WORKLOADS
from support.runtimes import SYSTEM, runtime_program, versions
from support.stacks import CUT, Stacks, assert_some

pytestmark = pytest.mark.slow
each_version = pytest.mark.parametrize("version", versions("openjdk"))

SOURCES = WORKLOADS / "java" / "com" / "acme"
# On a small machine the default is the serial collector, whose loops have no polls and so no lines.
QUIET = "-XX:+UseG1GC", "-XX:+PerfDisableSharedMem", "-XX:CompileCommand=quiet"
MODES = {"default": (), "interpreted": ("-Xint",), "c1": ("-XX:TieredStopAtLevel=1",)}
UNKNOWN = "[unknown Java code]"
THREAD_START = r"^[^;]+;[^;]+;[^;]+;.*call_stub;"

# For each kind of frame in Frames.java: which stacks have it, and what they must then look like.
FRAME_KINDS = {
    r"inLambda;.*leaf": r"main;Frames.inLambda;Frames\$\$Lambda.run;Frames.lambda\S+;Frames.leaf",
    r"inHandle;.*leaf": r"main;Frames.inHandle;(java.lang.invoke.[^;]+;)+Frames.leaf",
    r"inInterface;": r"main;Frames.inInterface;",
    r"inStub;.*arraycopy": r"main;Frames.inStub;",
    r";deflate;": r"main;Frames.inLibrary;.*Deflater.deflateBytesBytes;Java_java_util_zip_\w+;",
    r"inCallback;.*leaf": r"main;Frames.inCallback;.*;JVM_CallStackWalk;.*;call_stub;.*leaf",
    r"Frames.fail": r"main;Frames.inException;Frames.fail",
}


@functools.cache
def classes():
    folder = BUILD / "workloads" / "java"
    sources = list(SOURCES.glob("*.java"))
    stamp = folder / "stamp"
    if not stamp.exists() or stamp.stat().st_mtime < max(s.stat().st_mtime for s in sources):
        tool(runtime_program("openjdk", SYSTEM, "javac"), "--release", 11, "-d", folder, *sources)
        stamp.touch()
    return folder


def line_of(source, comment):
    lines = (SOURCES / source).read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}")]
    return f"{source}:{number}"


def start(spawn, version, name, *flags, arguments=()):
    """Its pid, once it has said that it is ready."""
    program = runtime_program("openjdk", version)
    command = [program, *QUIET, *flags, "-cp", classes(), f"com.acme.{name}", *arguments]
    java = spawn(*command, stdout=subprocess.PIPE, text=True)
    assert java.stdout.readline() == "ready\n"
    return java.pid


def stacks_of(pid, *flags, seconds=0.5):
    """Without the workloads' package in the names."""
    options = "-g", "--format", "folded", "-F", 3999, "-d", seconds, "-n", 1
    return Stacks.parse(run(*options, *flags, "-p", pid).stdout.replace("com.acme.", ""))


def assert_whole(stacks):
    assert measured(stacks.percent(CUT), stacks.through(CUT), may_be_zero=True) <= 2
    assert measured(stacks.percent(UNKNOWN), stacks.through(UNKNOWN), may_be_zero=True) <= 2


def assert_split(stacks):
    total = stacks.matching(THREAD_START + "Shop.main;Shop.checkout;Cart.total").total
    scan = stacks.matching(THREAD_START + "Shop.main;Shop.browse;Index.scan").total
    assert measured(min(total, scan), stacks, may_be_zero=True) > 0
    assert measured(100 * total / (total + scan), stacks) == approx(70, abs=5)
    assert measured(total + scan, stacks) > 0.9 * stacks.matching(r"Shop\.").total
    assert_whole(stacks)


def assert_flat_split(spawn, pid, *flags):
    watcher = Watcher(spawn, "-s", "symbol,dso,srcline", "-F", 3999, *flags, "-p", pid)
    report = watcher.gather(2000, dso="[jvm] com.acme")
    watcher.process.terminate()
    total = samples(
        report, symbol="com.acme.Cart.total", srcline=line_of("Shop.java", "loop of total")
    )
    assert measured(100 * total / samples(report, dso="[jvm] com.acme")) == approx(70, abs=5)
    assert not has_notice(report, "jcmd")


@each_version
@pytest.mark.parametrize("mode", MODES)
def test_two_methods_have_their_shares_lines_and_callers(spawn, version, mode):
    need_bpf()
    pid = start(spawn, version, "Shop", *MODES[mode])
    assert_flat_split(spawn, pid)
    assert_split(stacks_of(pid))


def test_it_needs_no_bpf_and_passes_over_a_perf_map(spawn, request):
    pid = start(spawn, SYSTEM, "Shop")
    perf_map = Path(f"/tmp/perf-{pid}.map")
    request.addfinalizer(perf_map.unlink)
    perf_map.write_text("1000 7fffffffe000 stale\n")
    assert_flat_split(spawn, pid, "--no-bpf")
    assert_split(stacks_of(pid, "--no-bpf"))


def test_a_jvm_is_read_from_its_start(spawn):
    command = runtime_program("openjdk", SYSTEM), *QUIET, "-cp", classes(), "com.acme.Shop"
    watcher = Watcher(spawn, "-g", "--", "sh", "-c", 'exec "$@" >/dev/null', "sh", *command)
    report = watcher.gather(200, symbol="com.acme.Cart.total")
    assert not has_notice(report, "jcmd") and not has_notice(report, "FramePointer")
    assert measured(samples(report, dso="[jit]"), may_be_zero=True) == 0


@each_version
@pytest.mark.parametrize("mode", ["default", "interpreted"])
def test_two_chains_are_never_mixed(spawn, version, mode):
    apart = "-XX:CompileCommand=dontinline,com.acme.Chains::*"
    stacks = stacks_of(start(spawn, version, "Chains", apart, *MODES[mode]), "-F", 9999)
    calls = Stacks({})
    for stack, weight in stacks.matching(r"call_stub;.*Chains\.").weights.items():
        if UNKNOWN not in stack:
            calls.weights[" ".join(re.findall(r"Chains\.(\w+)", stack))] += weight
    possible = r"^main( a1( a2( a3)?)?| b1( b2( b3)?)?)?$"
    assert_some(calls, "a3")
    assert_some(calls, "b3")
    assert calls.matching(possible).total > 0.9995 * sum(calls.weights.values()), calls
    assert_whole(stacks)


@each_version
def test_each_kind_of_frame_is_passed(spawn, version):
    stacks = stacks_of(start(spawn, version, "Frames"), seconds=1)
    for marker, shape in FRAME_KINDS.items():
        found = stacks.matching(marker).matching(THREAD_START)
        assert measured(found.total, marker, may_be_zero=True) > 0
        assert measured(found.matching(shape).total, marker) > 0.9 * found.total
    assert_whole(stacks)


@each_version
def test_a_deoptimized_frame_keeps_its_inlined_method(spawn, version):
    flags = "-Xbatch", "-XX:CompileCommand=dontinline,com.acme.Stale::spin"
    pid = start(spawn, version, "Stale", *flags)
    stacks = stacks_of(pid, seconds=0.2).through("Stale.spin")
    assert_some(stacks, "Stale.main")
    assert stacks.percent("Stale.main", "Stale.outer", "Stale.middle", "Stale.spin") == 100, stacks
    assert_whole(stacks)


@each_version
@pytest.mark.parametrize("counters", ["-XX:+UsePerfData", "-XX:-UsePerfData"])
def test_unloaded_code_lends_no_one_its_name(spawn, version, counters):
    need_bpf()
    stacks = stacks_of(start(spawn, version, "Plugins", counters, arguments=[30]), seconds=1.5)
    named = stacks.matching(r";Plugin\d+\.")
    plugins = [set(re.findall(r"Plugin\d+", stack)) for stack in named.weights]
    assert all(len(names) == 1 for names in plugins), named
    assert measured(len(set().union(*plugins)), stacks, may_be_zero=True) >= 2


@each_version
def test_waits_in_the_interpreter_are_told_apart(spawn, version):
    need_bpf()
    pid = start(spawn, version, "Naps", "-Xint")
    stacks = stacks_of(pid, "--off-cpu", seconds=1)
    long, short = (stacks.through("Naps.main", f"Naps.{f}").total for f in ("napLong", "napShort"))
    assert measured(min(long, short), stacks, may_be_zero=True) > 0
    assert measured(100 * long / (long + short)) == approx(70, abs=7)
    stuck = stacks.matching("^stuck;")
    assert stuck.matching(THREAD_START + r".*;Naps.waitForever;java.lang.Object.wait").total, stuck
    assert stuck.matching(r"Object.wait0?( \(\S+\))?;JVM_MonitorWait").total, stuck


def test_a_virtual_thread_has_the_frames_that_are_on_its_carrier(spawn):
    stacks = stacks_of(start(spawn, "25", "Virtual"), seconds=0.3).through("Cart.total")
    assert_some(stacks, "Shop.checkout")
    assert measured(stacks.percent("Shop.checkout", "Cart.total"), stacks) > 95
    # The outer frames may still be in the heap, and then the stack must not pass for whole.
    whole = stacks.matching(THREAD_START + r".*Continuation.run;.*;Virtual.serve;")
    assert whole.total + stacks.through(CUT).total == stacks.total, stacks


def test_a_loop_with_no_poll_belongs_to_its_inlined_method(spawn):
    pid = start(spawn, SYSTEM, "Loops", "-XX:-UseG1GC", "-XX:+UseSerialGC", "-Xbatch")
    stacks = stacks_of(pid).through("Loops.main")
    assert measured(stacks.percent("Loops.heavy"), stacks) == approx(70, abs=7)
    assert measured(stacks.percent("Loops.light"), stacks) == approx(30, abs=7)


def test_frame_pointers_lead_on_past_the_copy(spawn):
    pid = start(spawn, SYSTEM, "Shop", "-XX:+PreserveFramePointer")
    stacks = stacks_of(pid, "--call-graph", "fp", seconds=0.3).through("Cart.total")
    assert measured(stacks.matching("JavaMain;").total, stacks) > 0.9 * stacks.total
