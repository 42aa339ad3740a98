"""The build leaves out what a machine cannot give, and both it and that ptop say so."""

import json
import platform
import subprocess

import pytest

from support.batch import share
from support.building import hide_headers, run_make
from support.conditions import need_perf_events, need_program, need_root
from support.noise import measured
from support.paths import ROOT
from support.terminal import Terminal
from support.workloads import workload

BEST_DISASSEMBLER = "Zydis" if platform.machine() == "x86_64" else "Capstone"
NO_ITERATOR_OF_ONE_TASK = "#define tid absent\n#include_next <linux/bpf.h>\n#undef tid\n"


def run(*command):
    return subprocess.run(command, capture_output=True, text=True)


def parts_of(program):
    return dict(line.split(": ") for line in run(program, "--version").stdout.splitlines()[1:])


def left_out(*settings, **options):
    """What make would say, without building."""
    result = run_make(
        ROOT, "-s", '--eval=tell: ; @echo "$(LEFT_OUT)"', "tell", *settings, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_the_version_lists_the_parts(products):
    whole = {"BPF": "yes", "disassembler": BEST_DISASSEMBLER, "debuginfod": "yes"}
    whole["C++20 names"] = "yes"
    assert parts_of(products.lean) == dict.fromkeys(whole, "no")
    assert parts_of(products.prefix / "bin/ptop") == whole
    assert parts_of(products.static) == {**whole, "disassembler": "Capstone", "debuginfod": "no"}


def test_the_same_parts_are_not_built_again(products):
    assert "install" in products.reinstalling and "LINK" not in products.reinstalling


def test_one_line_says_what_is_left_out(products):
    (line,) = products.lean_errors.splitlines()
    assert all(word in line for word in ("without BPF", "libbpf", "disassembler", "debuginfod"))
    libraries = run("readelf", "--dynamic", products.lean).stdout
    assert "libdw" in libraries
    assert not any(name in libraries for name in ("libbpf", "Zydis", "capstone"))


def test_without_bpf_a_target_has_stacks_and_threads_and_a_notice(products):
    need_root()
    need_perf_events()
    flags = "--json", "--summary", "-g", "--per-thread", "-F", "2000"
    report = json.loads(run(products.lean, *flags, "--", workload("split.c"), "0.3").stdout)
    assert measured(share(report, "children_percent", symbol="main")) > 80
    assert any("split" in row["id"] for row in report["counters"])
    assert any("built without BPF" in notice for notice in report["notices"])
    refusal = run(products.lean, "--off-cpu", "--summary", "--", "true")
    assert refusal.returncode == 1 and "built without BPF" in refusal.stderr


def test_the_screen_says_which_part_a_key_needs(products):
    need_perf_events()
    command = [
        products.lean,
        "--no-signals",
        "--symbols",
        "hot_a",
        "-d.2",
        "--",
        workload("split.c"),
    ]
    with Terminal(command, columns=120) as terminal:
        terminal.wait_for(r"^ +[\d.]+% .* hot_a +split")
        terminal.press("o")
        terminal.wait_for(r"Waits.*\n+ +this ptop was built without BPF")
        terminal.press("o")
        terminal.wait_for(r"^ +[\d.]+% .* hot_a +split")
        terminal.press("a")
        terminal.wait_for("built without a disassembler")


def test_each_lack_is_named(tmp_path):
    def without(header, **options):
        return left_out(hide_headers(tmp_path / header, header, **options))

    assert left_out("WITHOUT=bpf", "BPF_CC=absent") == ""
    assert left_out("BPF_CC=absent") == "BPF (needs clang 12)"
    assert "bpftool" in left_out("BPFTOOL=false")
    assert "libc++abi" in left_out("CXXABI=/dev/null")
    assert "headers of Linux" in without("linux/bpf.h", text=NO_ITERATOR_OF_ONE_TASK)
    if BEST_DISASSEMBLER == "Zydis":
        assert without("Zydis/Zydis.h") == "Zydis 4 (Capstone stands in)"


def test_all_parts_makes_a_lack_an_error(tmp_path):
    result = run_make(ROOT, f"BUILD={tmp_path}", "ALL_PARTS=1", "BPF_CC=absent")
    assert result.returncode and "would lack BPF" in result.stderr
    assert not list(tmp_path.rglob("*.o"))


@pytest.mark.parametrize("other_kernel", [True, False])
def test_behind_ubuntu_s_wrapper_the_bpftool_of_another_kernel_is_found(tmp_path, other_kernel):
    need_root()
    tools = tmp_path / "linux-tools/6.8.0-31-generic"
    tools.mkdir(parents=True)
    script = f"""
        {'cp "$1" "$0/bpftool"' if other_kernel else ""}
        mount -t overlay -o lowerdir="$0/../..":/usr/lib overlay /usr/lib
        mount --bind /bin/false "$1"
        shift; exec "$@"
    """
    launcher = "unshare", "--mount", "sh", "-ec", script, tools, need_program("bpftool")
    assert ("bpftool" in left_out(launcher=launcher)) != other_kernel
