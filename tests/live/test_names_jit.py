"""Generated code, named by perf maps and jitdump."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from support.conditions import need_program, need_root
from support.naming import SECONDS, Watcher, has_notice, install, samples, script, tool
from support.noise import measured
from support.paths import WORKLOADS
from support.workloads import workload

CRUNCH = """
function crunch(n) {
    let v = 1
    for (let i = 0; i < n; i++) v = (Math.imul(v, v) + i) | 0
    return v
}
let sink = 0
setInterval(() => { sink ^= crunch(3e6) }, 0)
"""


@pytest.fixture
def maps():
    """The pids whose maps in /tmp are to be removed."""
    pids = []
    yield pids
    for pid in pids:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


@pytest.fixture
def jit(tmp_path, maps):
    """Profiles the miniature compiler, after a shell command that knows its map as $map."""

    def profile(kind, *steps, before="true"):
        command = f"exec {workload('jit.c')} {kind} {' '.join(steps)}"
        try:
            return script(f"echo $$ >pid; map=/tmp/perf-$$.map; {before}; {command}", cwd=tmp_path)
        finally:
            maps.extend((tmp_path / "pid").read_text().split())

    return profile


def shares(report):
    rows = [row for row in report["rows"] if row["dso"].startswith("[jit]")]
    found = Counter()
    for row in rows:
        found[row["symbol"]] += row["samples"] / sum(r["samples"] for r in rows)
    return dict(found)


def assert_shares(report, expected, within):
    assert shares(report).keys() == expected.keys()
    assert measured(shares(report)) == pytest.approx(expected, abs=within)


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_code_compiled_after_the_first_look(jit, kind):
    report = jit(kind, "first:0:0.35", "'second (a.js)':1:0.15")
    assert_shares(report, {"first": 0.7, "second (a.js)": 0.3}, within=0.05)


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_a_reused_address(jit, kind):
    report = jit(kind, "first:0:0.5", "second:0:0.5")
    assert_shares(report, {"first": 0.5, "second": 0.5}, within=0.1)


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_a_file_that_appears_late_names_the_past(jit, kind):
    assert shares(jit(kind, ":0:0.3", "late:0:0.05")) == {"late": 1}


@pytest.mark.parametrize("warm_up", [0, 0.1])
def test_a_child_has_its_own_names_and_those_from_before_the_fork(jit, warm_up):
    child = f"own:1:0.2 :0:{0.3 - warm_up}"
    report = jit("map", f"inherited:0:{warm_up} fork {child} parent never_run:1:0")
    assert_shares(report, {"inherited": 0.6, "own": 0.4}, within=0.1)


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_a_child_never_has_the_name_that_its_parent_gave_after_the_fork(jit, kind):
    report = jit(kind, "old:0:0 kept:1:0 fork :0:0.1 :1:0.1 parent new:0:0 other:2:0")
    assert shares(report).keys() - {"old", "[jit]"} == {"kept"}


def test_a_child_s_own_name_replaces_an_inherited_one(jit):
    report = jit("map", "inherited:0:0 fork own:0:0.5 parent later:0:0")
    assert measured(shares(report)["own"]) > 0.6


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_a_child_whose_parent_has_no_map(jit, kind):
    assert shares(jit(kind, "fork own:0:0.2 parent")) == {"own": 1}


def test_a_grandchild_has_the_names_of_its_ancestors(jit):
    report = jit("map", "first:0:0 fork second:1:0 fork :0:0.2 :1:0.2 parent")
    assert_shares(report, {"first": 0.5, "second": 0.5}, within=0.1)


def test_a_child_with_no_map_is_named_in_the_advice(jit, maps):
    report = jit("none", "fork :0:0.1 parent")
    assert has_notice(report, "no JIT map", f"/tmp/perf-{maps[-1]}.map")


def test_a_map_in_a_container_under_the_inner_pid(tmp_path):
    need_root()
    install(workload("jit.c", "-static"), tmp_path / "jit")
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "tmp").symlink_to("/elsewhere")
    report = script(f"unshare --pid --fork chroot {tmp_path} /jit map inside:0:{SECONDS}")
    assert (tmp_path / "elsewhere" / "perf-1.map").exists()
    assert shares(report) == {"inside": 1}


@pytest.mark.parametrize(
    "before, reason",
    [
        ("mkfifo $map", "not a regular file"),
        ("mknod $map c 1 5", "not a regular file"),
        ("cp everything linked; ln -s $PWD/linked $map", "symbolic link"),
        ("cp everything $map; chown 65534 $map", "belongs to neither"),
        ("cp everything $map; touch -d yesterday $map", "older than the process"),
    ],
)
def test_a_map_that_is_not_to_be_trusted(jit, tmp_path, before, reason):
    need_root()
    lines = (f"{start:x} {1 << 32:x} forged\n" for start in range(0x7000 << 32, 1 << 47, 1 << 32))
    (tmp_path / "everything").write_text("".join(lines))
    report = jit("none", ":0:0.1", before=before)
    assert shares(report) and "forged" not in shares(report)
    assert has_notice(report, ".map is not read", reason)


def test_code_with_no_map_is_one_row_and_gets_advice(jit):
    report = jit("none", ":0:0.05 :1:0.05")
    assert [row["symbol"] for row in report["rows"] if row["dso"] == "[jit]"] == ["[jit]"]
    assert has_notice(report, "no JIT map", "/tmp/perf-")


def test_what_a_map_lacks_is_one_row(jit):
    assert shares(jit("map", "named:0:0.05 :1:0.05 :2:0.05")).keys() == {"named", "[jit]"}


def assert_becomes_hottest(watcher, pattern):
    """From the first refresh in which it leads, it has most of the generated code's samples."""
    watcher.until(lambda report: report["rows"] and re.search(pattern, report["rows"][0]["symbol"]))
    later = shares(watcher.gather(dso="[jit]"))
    assert measured(sum(later[name] for name in later if re.search(pattern, name)), later) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(spawn, tmp_path, maps, flag):
    # V8 writes its jitdump two megabytes at a time.
    filler = "for (let i = 0; i < 9000; i++) new Function(`return ${i}`)()"
    program = f"{CRUNCH}; setTimeout(() => {{ {filler} }}, 300)"
    flags = flag, "--interpreted-frames-native-stack"
    node = spawn(need_program("node"), *flags, "-e", program, cwd=tmp_path)
    maps.append(node.pid)
    assert_becomes_hottest(Watcher(spawn, "--no-interpreters", "-p", node.pid), "crunch")


@pytest.mark.slow
def test_node_with_no_map_gets_its_flag(spawn):
    watcher = Watcher(spawn, "--no-interpreters", "--", need_program("node"), "-e", CRUNCH)
    watcher.until(lambda report: has_notice(report, "--perf-basic-prof"))


@pytest.mark.slow
def test_java_is_named_by_the_command_in_the_notice(spawn, tmp_path, maps):
    tool(need_program("javac"), "-d", tmp_path, WORKLOADS / "Spin.java")
    whole = "-XX:CompileCommand=dontinline,Spin::crunch"
    java = spawn(need_program("java"), whole, "-cp", tmp_path, "Spin", stdout=-3)
    maps.append(java.pid)
    watcher = Watcher(spawn, "--no-interpreters", "-p", java.pid)
    command = f"jcmd {java.pid} Compiler.perfmap"
    watcher.until(lambda report: has_notice(report, command) and samples(report, dso="[jit]") > 50)
    for _ in range(2):  # each time, the map is written anew
        tool(*command.split(), env=os.environ)
        assert_becomes_hottest(watcher, r"Spin\.crunch")
