"""The finding gc, on programs that are short of heap and on their twins that have enough."""

import os

import pytest

from support.conditions import need_bpf, need_program
from support.findings import Findings
from support.naming import tool
from support.paths import PTOP, WORKLOADS
from support.runtimes import SYSTEM, runtime_program, versions
from support.watching import ready

pytestmark = pytest.mark.slow

GARBAGE = WORKLOADS / "garbage"


@pytest.fixture
def check(spawn, tmp_path):
    """The two run side by side. The healthy one is older, so its age is not what spares it."""

    def check(healthy, short, hottest):
        pids = [ready(spawn, *command).pid for command in (healthy, short)]
        os.setpriority(os.PRIO_PGRP, pids[0], 5)
        with open(tmp_path / "reports", "w") as output:
            spawn(PTOP, "--json", "-p", ",".join(map(str, pids)), stdout=output)
        reports = Findings((tmp_path / "reports").read_text)
        found = reports.first("gc", lambda finding: hottest in finding["text"], pid=pids[1])
        assert found["impact"] >= 50
        assert {finding["pid"] for finding in reports.ever("gc")} == {pids[1]}

    return check


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return tmp_path_factory.mktemp("garbage")


@pytest.mark.parametrize("version", versions("openjdk"))
def test_hotspot(check, built, version):
    if not (built / "Garbage.class").exists():
        javac = runtime_program("openjdk", SYSTEM, "javac")
        tool(javac, "--release", 11, "-d", built, GARBAGE / "Garbage.java")
    collector = "-XX:+UseSerialGC" if version == SYSTEM else "-XX:+UseG1GC"
    java = runtime_program("openjdk", version), collector, "-XX:+PerfDisableSharedMem", "-Xmx64m"
    program = *java, "-cp", built, "Garbage"
    check([*program, 0], [*program, 44], "Garbage.")


def test_go(check, built):
    tool(need_program("go"), "build", "-o", built / "garbage", GARBAGE / "garbage.go")
    program = built / "garbage", 500
    check(["env", "GOGC=400", *program], ["env", "GOGC=1", *program], "main.makeOrder")


def test_node(check):
    need_bpf()
    node = runtime_program("nodejs", SYSTEM), "--max-old-space-size=110", GARBAGE / "garbage.js"
    check([*node, 1], [*node, 500], "makeOrder")


@pytest.mark.parametrize("version", versions("python"))
def test_python(check, version):
    """In the twin a finalizer never returns, so the interpreter always says that it collects."""
    need_bpf()
    python = runtime_program("python", version), "-B", GARBAGE / "garbage.py"
    check([*python, "blocked"], [*python, "collecting"], "serve")
