"""JavaScript in node, with no flag for ptop's sake, on workloads whose true profile is known."""

import functools
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support.batch import run
from support.conditions import need_bpf
from support.naming import Watcher, has_notice, samples
from support.noise import measured
from support.paths import WORKLOADS
from support.runtimes import SYSTEM, runtime_program, versions
from support.stacks import CUT, Stacks, assert_some

pytestmark = pytest.mark.slow
each_version = pytest.mark.parametrize("version", versions("nodejs"))

CART, SCENES = WORKLOADS / "node" / "cart.js", WORKLOADS / "node" / "scenes.js"
# By default all is inlined into serve. Where Maglev is off, its tier is baseline code again.
TIERS = {
    "default": (),
    "interpreter": ("--no-opt", "--no-maglev", "--no-sparkplug"),
    "baseline": ("--no-opt", "--no-maglev"),
    "maglev": ("--no-opt",),
}
NAMELESS = r"\[jit\]|\[unknown JavaScript\]|Builtins_|InterpreterEntry"


@pytest.fixture(autouse=True)
def bpf():
    need_bpf()


def line_of(comment):
    lines = CART.read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}")]
    return number


@functools.cache
def knows_maglev(program):
    """Node 18 does not."""
    return subprocess.run([program, "--no-maglev", "-e", ""], capture_output=True).returncode == 0


def start(spawn, version, *arguments):
    """Its pid, once it has said that it is ready."""
    program = runtime_program("nodejs", version)
    if "--no-maglev" in arguments and not knows_maglev(program):
        arguments = [word for word in arguments if word != "--no-maglev"]
    node = spawn(program, *arguments, stdout=subprocess.PIPE, text=True)
    assert node.stdout.readline() == "ready\n"
    return node.pid


def stacks_of(pid, *flags, seconds=0.5):
    options = "--format", "folded", "--no-inline", "-d", seconds, "-n", 1
    return Stacks.parse(run(*options, *(flags or ("-g", "-F", 3999)), "-p", pid).stdout)


def assert_whole(stacks):
    assert measured(stacks.percent(CUT), stacks.through(CUT), may_be_zero=True) <= 2
    nameless = stacks.matching(NAMELESS)
    assert measured(nameless.total, nameless, may_be_zero=True) <= 0.02 * stacks.total


def assert_split(stacks):
    total = stacks.matching(r";_start;.*node::Start.*;serve;checkout;total").total
    tax = stacks.matching(r";_start;.*node::Start.*;serve;invoice;tax").total
    assert_some(stacks, ";_start;.*;serve;checkout;total")
    assert measured(100 * total / (total + tax), stacks) == approx(70, abs=5)
    assert measured(total + tax, stacks) > 0.9 * stacks.through("serve").total


def assert_flat_split(spawn, pid, *flags, dso="[v8] cart.js"):
    watcher = Watcher(spawn, "-s", "symbol,dso,srcline", "-F", 3999, *flags, "-p", pid)
    report = watcher.gather(2000, dso=dso)
    watcher.process.terminate()
    for name, share in ("total", 70), ("tax", 30):
        found = samples(report, symbol=name, srcline=f"cart.js:{line_of(name)}")
        assert measured(100 * found / samples(report, dso=dso), report) == approx(share, abs=5)
    return report


@each_version
@pytest.mark.parametrize("tier", TIERS)
def test_two_functions_have_their_shares_lines_and_callers(spawn, version, tier):
    pid = start(spawn, version, *TIERS[tier], CART)
    assert not has_notice(assert_flat_split(spawn, pid), "--perf-basic-prof")
    stacks = stacks_of(pid)
    assert_split(stacks)
    assert_whole(stacks)


@each_version
@pytest.mark.parametrize("flags", [TIERS["baseline"], ("--no-turbo-inlining",)], ids=["1", "2"])
def test_two_chains_are_never_mixed(spawn, version, flags):
    stacks = stacks_of(start(spawn, version, *flags, SCENES, "brief"), "-g", "-F", 7999)
    calls = Stacks({})
    # At this rate the ring can fill, which cuts stacks.
    for stack, weight in stacks.matching(";_start;.*;repeat").weights.items():
        calls.weights[" ".join(re.findall(r";(repeat|both|left\w*|right\w*)\b", stack))] += weight
    wrong = calls.matching(r"^(?!repeat( both( left( leftLeaf)?| right( rightLeaf)?)?)?$)")
    assert_some(calls, "leftLeaf")
    assert_some(calls, "rightLeaf")
    assert measured(wrong.total, wrong, may_be_zero=True) < 0.0005 * stacks.total


@each_version
@pytest.mark.parametrize("flags", [(), ("--stress-compaction",)], ids=["default", "compacting"])
def test_a_moving_heap_gives_no_wrong_name(spawn, version, flags):
    stacks = stacks_of(start(spawn, version, "--expose-gc", *flags, SCENES, "churn"), seconds=0.6)
    for stack in stacks.weights:
        assert len(set(re.findall(r";(?:outer|inner)(\d+)", stack))) <= 1, stack
    if not flags:
        named, nameless = stacks.matching(r";step;outer\d+;inner\d+"), stacks.matching(NAMELESS)
        assert measured(named.total, stacks) > 4 * nameless.total


@each_version
def test_the_standard_library_has_frames(spawn, version):
    pid = start(spawn, version, SCENES, "library")
    stacks = stacks_of(pid)
    assert_some(stacks, ";sorting;Array.prototype.sort;byId")
    assert_some(stacks, ";encoding;JSON.stringify;")
    assert_some(stacks, r";matching;(RegExp.prototype.test;)?\(regular expression\)")
    assert_whole(stacks)
    flat = Watcher(spawn, "-p", pid).gather(20, symbol="Array.prototype.sort", dso="[v8] builtins")
    assert not [row for row in flat["rows"] if row["symbol"].startswith("Builtins_")]


@each_version
def test_waits_differ_by_their_interpreted_callers(spawn, version):
    stacks = stacks_of(start(spawn, version, *TIERS["interpreter"], SCENES, "waits"), "--off-cpu")
    assert_some(stacks, "Atomics.wait")
    naps = stacks.through("Atomics.wait")
    assert measured(naps.percent("longNap", "Atomics.wait"), naps) == approx(70, abs=15)
    assert measured(naps.percent("shortNap", "Atomics.wait"), naps) == approx(30, abs=15)


def test_a_thread_that_was_blocked_already_has_its_frames(spawn):
    stacks = stacks_of(start(spawn, SYSTEM, SCENES, "asleep"), "--off-cpu", seconds=0.2)
    assert_some(stacks, ";_start;.*;asleep;repeat;hibernate;Atomics.wait;")


def test_each_worker_has_its_own_names(spawn):
    stacks = stacks_of(start(spawn, SYSTEM, SCENES, "workers"), "-g")
    assert measured(min(stacks.percent("first"), stacks.percent("second")), stacks) > 20
    assert_whole(stacks)


def test_a_stack_deeper_than_bpf_reads_is_whole(spawn):
    stacks = stacks_of(start(spawn, SYSTEM, SCENES, "deep"), "-g").through("bottom")
    whole = stacks.matching(r";_start;.*(;descend){1501};bottom")
    assert measured(whole.total, stacks.total) > 0.9 * stacks.total


def test_a_module_in_a_package_has_that_name(spawn, tmp_path):
    package = tmp_path / "a b" / "node_modules" / "outer" / "node_modules" / "@acme" / "shop"
    package.mkdir(parents=True)
    (package / "package.json").write_text('{"type": "module"}')
    # A character past Latin-1 makes the whole source a two-byte string. This one has a byte 10.
    (package / "cart.js").write_text(CART.read_text().replace("//", "// \u010a", 1))
    assert_flat_split(spawn, start(spawn, SYSTEM, package / "cart.js"), dso="[v8] @acme/shop")


def test_without_bpf_what_is_proved_is_named_and_a_perf_map_is_passed_over(spawn, request):
    pid = start(spawn, SYSTEM, CART)
    perf_map = Path(f"/tmp/perf-{pid}.map")
    request.addfinalizer(perf_map.unlink)
    perf_map.write_text("1000 7fffffffe000 stale\n")
    assert not samples(assert_flat_split(spawn, pid), symbol="stale")
    assert has_notice(assert_flat_split(spawn, pid, "--no-bpf"), "JavaScript that is not optimised")
    assert_split(stacks_of(start(spawn, SYSTEM, *TIERS["interpreter"], CART), "-g", "--no-bpf"))


def test_an_unknown_version_gets_a_notice(spawn, tmp_path):
    """In a copy of the file that has V8, this changes the major version."""
    maps = Path(f"/proc/{start(spawn, SYSTEM, SCENES, 'asleep')}/maps").read_text()
    original = Path((re.search(r"/\S*/libnode\S*", maps) or re.search(r"/\S*/node\b", maps))[0])
    copy = Path(shutil.copy(original, tmp_path))
    listing = subprocess.check_output(["objdump", "-hT", copy], text=True)
    address = int(re.search(r"(?m)^(\w+) .* _ZN2v88internal7Version6major_E", listing)[1], 16)
    data, offset = re.search(r" \.data +\w+ +(\w+) +\w+ +(\w+)", listing).groups()
    with open(copy, "r+b") as file:
        file.seek(address - int(data, 16) + int(offset, 16))
        file.write(bytes([99]))
    program = copy if copy.name == "node" else runtime_program("nodejs", SYSTEM)
    watcher = Watcher(spawn, "--", "env", f"LD_LIBRARY_PATH={tmp_path}", program, "-e", "for(;;);")
    watcher.until(
        lambda report: has_notice(report, "JavaScript functions are not shown: this V8 99")
    )
    copy.unlink()
