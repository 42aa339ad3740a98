"""--sort srcline, on a program whose hot lines are marked."""

import shutil
import struct
import subprocess
import time
from pathlib import Path

import pytest

from support.batch import share, summary
from support.conditions import need_program, wait_for
from support.elf_files import read_section, replace_section
from support.naming import has_notice
from support.noise import measured
from support.paths import WORKLOADS
from support.stacks import check_callers, sample_stacks
from support.watching import go, results, watch
from support.workloads import workload

ZSTD = "-Wl,--compress-debug-sections=zstd"


def need_zstd(*flags):
    usage = subprocess.check_output(["ld", "--help"], text=True)
    if "zstd" in str(flags) and "zstd" not in usage:
        pytest.skip("needs binutils 2.40, which compresses with zstd")


def marked(mark):
    lines = (WORKLOADS / "hot_line.c").read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"/* {mark} */")]
    return f"hot_line.c:{number}"


def lines_of(program):
    return summary("-K", "-F", 1999, "--sort", "symbol,srcline", "--", program, 0.5)


def check_lines(program):
    report = lines_of(program)
    assert measured(share(report, symbol="work", srcline=marked("HOT"))) == pytest.approx(70, abs=7)
    assert measured(share(report, symbol="work", srcline=marked("WARM"))) == pytest.approx(
        30, abs=7
    )


@pytest.mark.parametrize(
    "compiler, flags",
    [("gcc", ()), ("gcc", ("-gdwarf-4", "-gz", "-no-pie")), ("gcc", (ZSTD,)), ("clang", ())],
    ids=["gcc", "compressed", "zstd", "clang"],
)
def test_the_hot_lines_have_their_shares(compiler, flags):
    need_zstd(flags)
    check_lines(workload("hot_line.c", *flags, compiler=compiler))


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", (ZSTD,)),
        ("gcc", ("-gdwarf-3", "-gz=zlib-gnu")),
        pytest.param("gcc", ("-gdwarf64", "-fuse-ld=gold"), marks=pytest.mark.slow),
        pytest.param("gcc", ("-gz", "-fuse-ld=mold"), marks=pytest.mark.slow),
        pytest.param("clang", ("-gdwarf64", "-fuse-ld=lld"), marks=pytest.mark.slow),
    ],
    ids=["ld", "old", "gold", "mold", "lld"],
)
def test_code_that_the_linker_dropped_gets_no_samples(compiler, flags):
    need_zstd(flags)
    dropping = "-ffunction-sections", "-Wl,--gc-sections"
    check_lines(workload("dropped.c", *dropping, *flags, compiler=compiler))


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_lines_come_from_a_separate_debug_file(tmp_path, compression):
    need_zstd(compression)
    program = shutil.copy(workload("hot_line.c"), tmp_path)
    debug = f"{program}.debug"
    keep = "--only-keep-debug", f"--compress-debug-sections={compression}"
    subprocess.run(["objcopy", *keep, program, debug], check=True)
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={debug}", program], check=True)
    check_lines(program)


@pytest.mark.slow
def test_lines_survive_dwz(tmp_path):
    programs = [shutil.copy(workload(source), tmp_path) for source in ("hot_line.c", "split.c")]
    subprocess.run([need_program("dwz"), "-m", tmp_path / "common.debug", *programs], check=True)
    check_lines(programs[0])


@pytest.mark.parametrize("size", [1, 1 << 20, 1 << 40], ids=["short", "long", "past the limit"])
def test_zstd_of_another_size_than_stated_costs_only_the_lines(tmp_path, size):
    need_zstd(ZSTD)
    program = Path(shutil.copy(workload("hot_line.c", ZSTD), tmp_path))
    packed = read_section(program, ".debug_info")
    replace_section(program, ".debug_info", packed[:8] + struct.pack("Q", size) + packed[16:])
    assert measured(share(lines_of(program), srcline="??:0 (work)")) > 90


def test_unwind_rules_may_be_compressed_with_zstd_too():
    need_zstd(ZSTD)
    program = workload("callers.c", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables", ZSTD)
    assert read_section(program, ".debug_frame").startswith(struct.pack("I", 2))
    check_callers(sample_stacks("--", program, 0.6))


def hot_rows(top, sources, relative=False):
    """Their names, after running a program from each folder, built there from that source."""
    for folder, source in sources.items():
        (top / folder).mkdir(parents=True)
        shutil.copy(WORKLOADS / "hot_line.c", top / folder / source)
        command = ["gcc", "-O2", "-g", f"-I{WORKLOADS}", source, "-o", "program"]
        command += [f"-fdebug-prefix-map={top / folder}=."] * relative
        subprocess.run(command, cwd=top / folder, check=True)
    script = "; ".join(f"{folder}/program 0.2" for folder in sources)
    rows = summary("-K", "--sort", "srcline", "--", "sh", "-c", script, cwd=top)["rows"]
    return sorted(row["srcline"] for row in rows if row["srcline"].endswith(marked("HOT")))


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path):
    folders = "a/src", "b/src", "lib"
    names = hot_rows(tmp_path, dict.fromkeys(folders, "hot_line.c"))
    assert names == [f"{folder}/{marked('HOT')}" for folder in folders]


def test_two_packages_files_of_one_relative_path_are_two_rows(tmp_path):
    assert hot_rows(tmp_path, dict.fromkeys("ab", "hot_line.c"), True) == [marked("HOT")] * 2


def test_one_file_that_is_reached_by_two_ways_is_one_row(tmp_path):
    names = hot_rows(tmp_path, {"a": "../hot_line.c", "b/c": "./../..//hot_line.c"})
    assert names == [marked("HOT")]


def is_idle(pid):
    """Whether every thread sleeps, and so has done all that it has been given."""
    stats = Path(f"/proc/{pid}/task").glob("*/stat")
    return all(path.read_text().rpartition(") ")[2][0] == "S" for path in stats)


def check_lines_and_variables_outlast(spawn, tmp_path, ending, *flags):
    """Both programs run, and then the shell does something to their files."""
    for source in ("hot_line.c", "touch_data.c"):
        shutil.copy(workload(source), tmp_path)
    script = f"{workload('split.c')} 0.3; ./touch_data arrays; ./hot_line 0.2; : >ran; read go"
    events = "-e", "cpu-clock/freq=999/,page-faults/period=1/"
    keys = "--sort", "symbol,srcline,symbol_daddr"
    command = "--", "sh", "-ec", f"{script}; {ending}"
    options = {"cwd": tmp_path, "stdin": subprocess.PIPE}
    ptop = watch(spawn, "--summary", *events, *keys, *flags, *command, **options)
    wait_for((tmp_path / "ran").exists, "the programs to end")
    # Samples, names, and then lines and variables each take at most one refresh to be asked for.
    for _ in range(4):
        time.sleep(REFRESH)
        wait_for(lambda: is_idle(ptop.pid), "ptop to catch up")
    go(ptop)
    found = results(ptop)
    rows = [row for report in found for row in report["rows"]]
    assert {marked("HOT"), marked("WARM")} <= {row["srcline"] for row in rows}
    assert {"zeroed_array", "filled_array"} <= {row["symbol_daddr"] for row in rows}


REFRESH = 0.1
FILTERED = "-d", REFRESH, "--comms", "hot_line,touch_data"


@pytest.mark.parametrize("flags", [("-d", 60), FILTERED], ids=["one interval", "filtered"])
def test_a_summary_has_what_was_in_files_that_are_overwritten(spawn, tmp_path, flags):
    check_lines_and_variables_outlast(spawn, tmp_path, "echo >hot_line; echo >touch_data", *flags)


@pytest.mark.slow
@pytest.mark.background
def test_a_summary_has_what_was_in_files_that_went_before_their_tables_did(spawn, tmp_path):
    """A table goes between 20 and 25 seconds after its last sample."""
    check_lines_and_variables_outlast(
        spawn, tmp_path, "rm hot_line touch_data; sleep 27", *FILTERED
    )


def test_a_file_with_dwarf_and_no_symbols_has_its_names(tmp_path):
    program = tmp_path / "hot_line"
    keep = "--keep-section=.debug_*"
    subprocess.run(["objcopy", "-S", keep, workload("hot_line.c"), program], check=True)
    report = lines_of(program)
    assert measured(share(report, symbol="work", srcline=marked("HOT"))) > 50
    assert not has_notice(report, "hot_line")


def test_without_dwarf_no_line_is_made_up():
    report = lines_of(workload("hot_line.c", "-g0"))
    assert measured(share(report, symbol="work")) > 90
    assert not [row for row in report["rows"] if "hot_line.c" in row["srcline"]]
