"""What all language runtimes share: how they are found, what that costs, and the notices."""

import shutil
import signal

import pytest
from pytest import approx

from support.batch import share, summary
from support.cgroups import Cgroup
from support.conditions import need_bpf, need_program
from support.noise import measured
from support.runtimes import SYSTEM, runtime_program
from support.watching import results, watch
from support.workloads import workload

SPIN = "import time\ndef spin():\n while time.process_time() < {}: sum(range(9999))\nspin()"


def python(seconds):
    return runtime_program("python", SYSTEM), "-Sc", SPIN.format(seconds)


def python_share(report):
    return sum(row["percent"] for row in report["rows"] if row["dso"].startswith("[python] "))


def notices(report):
    return " ".join(report["notices"])


def test_perl_gets_a_plain_notice():
    report = summary("-F", 999, "--", need_program("perl"), "-e", "1 while times < 0.1")
    assert "Perl functions are not shown" in notices(report)


def test_without_bpf_python_stays_native_and_a_notice_says_why():
    report = summary("--no-bpf", "-F", 999, "--", *python(0.1))
    assert python_share(report) == 0
    assert "Python functions are not shown" in notices(report)


def test_no_interpreters_shows_the_c_code_and_no_notice():
    need_bpf()
    report = summary("--no-interpreters", "-F", 999, "--", *python(0.1))
    assert python_share(report) == 0 and report["rows"][0]["dso"].startswith("python3")
    assert "not shown" not in notices(report)


@pytest.mark.slow
def test_a_runtime_is_found_under_any_name_when_it_enters_a_cgroup(spawn, tmp_path):
    need_bpf()
    program, *arguments = python(1.5)
    renamed = shutil.copy(program, tmp_path / "service")
    with Cgroup() as cgroup:
        ptop = watch(spawn, "--summary", "-K", "-G", cgroup.name)
        spawn(*cgroup.launcher, "env", "PYTHONHOME=/usr", renamed, *arguments).wait()
        (report,) = results(ptop, signal.SIGINT)
    assert measured(share(report, symbol="spin")) > 70


@pytest.mark.slow
def test_a_flat_profile_with_python_in_it_has_the_time_in_bpf_maps():
    """The kernel drops the samples there of any event that has a BPF program."""
    need_bpf()
    command = "sh", "-c", '"$@" && exec "$0" 0.5', workload("bpf_maps.c"), *python(0.5)
    report = summary("-e", "cpu-clock", "-s", "comm,dso,symbol", "--", *command)
    assert measured(python_share(report)) > 20
    assert measured(share(report, "weight", comm="bpf_maps")) == approx(0.5e9, rel=0.2)
    assert measured(share(report, "weight", comm="python3")) == approx(0.5e9, rel=0.2)


# 80,000 scripts, whose names would take more than their limit. Each is a package.
EVER_NEW = """
import time
def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end: pass
def afterwards():
    end = time.process_time() + 1.5
    while time.process_time() < end: sum(range(9999))
code = compile("lambda call: lambda: call()", "", "eval").co_consts[0].co_consts[1]
cell = lambda value: (lambda: value).__closure__
for chain in range(200):
    call = lambda: spin(0.03)
    for link in range(400):
        own = code.replace(co_filename=f"job_{chain}_{link}.py")
        call = type(spin)(own, {}, closure=cell(call))
    call()
afterwards()
"""
JAVASCRIPT = "function again() { for (;;) Math.sin(Date.now()) } again()"
JAVA = "class Again { public static void main(String[] a) { for (;;) a = new String[9]; } }"


@pytest.mark.slow
def test_ever_new_scripts_leave_room_for_later_names(spawn, tmp_path):
    need_bpf()
    wanted = {"afterwards", "again", "Again.main"}
    (source := tmp_path / "Again.java").write_text(JAVA)
    node, java = runtime_program("nodejs", SYSTEM), runtime_program("openjdk", SYSTEM)
    with Cgroup() as cgroup:
        others = [
            spawn(*cgroup.launcher, "nice", node, "-e", JAVASCRIPT),
            spawn(*cgroup.launcher, "nice", java, source),
        ]
        shown = "--symbols", ",".join(wanted)
        ptop = watch(spawn, "-g", "-F", 199, "-d", 0.5, *shown, "-G", cgroup.name)
        spawn(*cgroup.launcher, runtime_program("python", SYSTEM), "-Sc", EVER_NEW).wait()
        rows = [row for report in results(ptop, signal.SIGINT)[-3:] for row in report["rows"]]
        for process in others:
            process.kill()
            process.wait()
    assert wanted <= {row["symbol"] for row in rows}
