"""Call stacks from other toolchains, and from real software."""

import socket
import subprocess

import pytest

from support.batch import run, summary
from support.conditions import need_kernel_symbols, need_program, wait_for
from support.naming import Watcher, has_notice, samples, tool
from support.noise import measured
from support.paths import WORKLOADS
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

pytestmark = pytest.mark.slow

# Imports, which nest deeply, then work in the interpreter and in its C modules.
PYTHON_JOB = """
import asyncio, decimal, email.parser, hashlib, json, re, sqlite3, sys, time, xml.dom.minidom, zlib
while time.process_time() < float(sys.argv[1]):
    rows = [{"id": n, "name": f"row {n}", "tags": list(range(n % 9))} for n in range(2000)]
    text = json.dumps(sorted(rows, key=lambda row: hashlib.md5(row["name"].encode()).digest()))
    json.loads(zlib.decompress(zlib.compress(re.sub(r"row (\\d+)", r"\\1", text).encode())))
    xml.dom.minidom.parseString("<a>" + "<b c='d'>e</b>" * 500 + "</a>").toxml()
    sqlite3.connect(":memory:").execute("select sum(value) from json_tree(?)", [text]).fetchall()
"""


def test_32_bit_programs():
    check_callers(sample_stacks("--", workload("callers.c", "-m32"), 0.6))
    check_stubs("-m32")
    stacks = sample_stacks("--", workload("frames.c", "-m32"), 0.15, *FRAME_KINDS)
    for kind in FRAME_KINDS:
        check_frame_kind(stacks, kind)


def test_32_bit_unwinding_passes_through_clone():
    need_kernel_symbols()
    check_spawn(run(*FOLDED_AT_SWITCHES, "--", workload("frames.c", "-m32"), 0.02, "spawn").stdout)


@pytest.mark.parametrize("linker", ["lld", "mold"])
def test_stubs_that_their_linker_does_not_describe(linker):
    need_program(f"ld.{linker}")
    check_stubs(f"-fuse-ld={linker}")


@pytest.mark.parametrize("flags", [(), ("-ldflags=-s -w",)], ids=["plain", "stripped"])
def test_go_keeps_the_caller_of_a_leaf_and_goes_past_the_copy(tmp_path, flags):
    program = tmp_path / "callers"
    build = [need_program("go"), "build", *flags, "-o", program, WORKLOADS / "callers.go"]
    subprocess.run(build, check=True)
    leaf = sample_stacks("--", program, 0.8).through("main.leaf")
    main = ["runtime.main", "main.main"]
    direct = leaf.percent(*main, "main.direct", "main.leaf")
    assert measured(direct, leaf) == pytest.approx(70, abs=6)
    assert measured(direct + leaf.percent(*main, *["main.deep"] * 40, "main.leaf"), leaf) > 99
    assert measured(leaf.percent(CUT)) < 1


def test_javascript_frames_lead_back_to_main(tmp_path):
    script = """
        function spin() { let n = 1; for (let i = 0; i < 1e6; i++) n = (n * 7 + i) | 0; return n; }
        while (process.cpuUsage().user < 1e6) spin();
    """
    command = "--no-interpreters", "--", need_program("node"), "-e", script
    jit = sample_stacks(*command, cwd=tmp_path).matching(r"\[jit\]")
    assert measured(jit.matching(r";_start;.*node::Start").total, jit) > 0.95 * jit.total > 0


@pytest.mark.parametrize("place", ["nowhere", "command", "environment"])
def test_java_stacks_are_cut_unless_it_keeps_frame_pointers(spawn, tmp_path, place):
    flag = "-XX:+PreserveFramePointer"
    tool(need_program("javac"), "-d", tmp_path, WORKLOADS / "Spin.java")
    command = [need_program("java"), *[flag] * (place == "command"), "-cp", tmp_path, "Spin"]
    variable = "JAVA_TOOL_OPTIONS=-Xss1m " + flag * (place == "environment")
    watcher = Watcher(spawn, "-g", "--no-interpreters", "--", "env", variable, *command)
    report = watcher.until(
        lambda report: samples(report, dso="[jit]") > 0.9 * report["samples"] > 9
    )
    assert has_notice(report, flag) == (place == "nowhere")
    cut = measured(report["cut_percent"])
    assert cut > 50 if place == "nowhere" else cut <= 50


def test_python_stacks_reach_the_entry_point():
    report = summary("-g", "-F", 1999, "--", "/usr/bin/python3", "-c", PYTHON_JOB, 2)
    assert measured(report["samples"]) > 2000
    assert measured(report["cut_percent"]) <= 2


def test_redis_stacks_reach_the_entry_point(spawn, tmp_path):
    address = tmp_path / "socket"
    options = ["--port", 0, "--unixsocket", address, "--save", ""]
    server = spawn(need_program("redis-server"), *options, cwd=tmp_path, stdout=subprocess.DEVNULL)
    with socket.socket(socket.AF_UNIX) as probe:
        wait_for(lambda: probe.connect_ex(str(address)) == 0, "redis to listen")
    load = [need_program("redis-benchmark"), "-s", address, "-q", "-n", 20000, "-P", 8, "-r", 10000]
    report = summary("-g", "-F", 1999, "-p", server.pid, "--", *load)
    assert measured(report["samples"]) > 500
    assert measured(report["cut_percent"]) <= 2
