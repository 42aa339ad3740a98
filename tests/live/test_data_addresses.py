"""Events that carry a data address, sorted by variable and by cache line."""

import platform
import subprocess

import pytest

from support.batch import share, summary
from support.naming import Watcher
from support.noise import measured
from support.workloads import workload

FAULTS = 500  # of each process in touch_data


def faults(sort, *arguments, flags=()):
    program = workload("touch_data.c", *flags)
    return summary("-e", "page-faults", "-c", 1, "--sort", sort, "--", program, *arguments)


def lines_touched(*arguments):
    rows = faults("symbol,dcacheline", *arguments)["rows"]
    return [row for row in rows if row["symbol"] == "touch_line" and row["samples"] > 10]


def with_gaps(linker, page):
    flags = f"-fuse-ld={linker}", f"-Wl,-z,max-page-size={page:#x}"
    return pytest.param(flags, id=f"{linker}-{page:#x}", marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param((), id="pie"),
        pytest.param(("-no-pie",), id="fixed"),
        pytest.param(
            ("-mcmodel=medium", "-mlarge-data-threshold=65536"),
            id="large_data",
            marks=pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64's code model"),
        ),
        *(with_gaps(linker, page) for linker in ("lld", "mold") for page in (1 << 16, 1 << 21)),
    ],
)
def test_faults_name_their_arrays_in_bss_and_data(flags):
    report = faults("symbol,symbol_daddr", "arrays", flags=flags)
    counts = {
        row["symbol_daddr"].split("+")[0]: row["samples"]
        for row in report["rows"]
        if row["symbol"] == "touch_pages" and row["samples"] > 10
    }
    assert counts.keys() == {"zeroed_array", "filled_array"}
    assert measured(counts) == pytest.approx({"zeroed_array": 700, "filled_array": 300}, abs=2)


def test_cache_lines_are_named_within_their_variable():
    rows = faults("dcacheline", "arrays")["rows"]
    (row,) = [row for row in rows if row["dcacheline"] == "zeroed_array+0x5000"]
    assert (row["samples"], row["level"]) == (1, ".")


def test_two_processes_meet_in_one_line_of_a_shared_file(tmp_path):
    file = tmp_path / "shared.bin"
    file.write_bytes(bytes(8192))
    (row,) = lines_touched("shared", file)
    assert row["dcacheline"].endswith("shared.bin+0x1140")
    assert row["level"] == "s"
    assert row["samples"] >= 2 * FAULTS


def test_two_private_heaps_at_one_address_stay_apart():
    rows = lines_touched("private")
    assert [(row["samples"], row["level"]) for row in rows] == [(FAULTS, ".")] * 2


@pytest.mark.parametrize("kind, line", [("moved", "moved.bin+0x1140"), ("grown", "]+0x50001140")])
def test_a_mapping_is_found_again_after_mremap(spawn, tmp_path, kind, line):
    file = tmp_path / "moved.bin"
    file.write_bytes(bytes(8192))
    command = workload("touch_data.c"), kind, *([file] if kind == "moved" else [])
    watcher = Watcher(spawn, "-e", "page-faults", "-s", "dcacheline", "--", *command)

    def is_found(report):
        rows = report["rows"]
        assert not any("replaced" in row["dcacheline"] for row in rows)
        return rows and rows[0]["dcacheline"].endswith(line) and rows[0]["level"] != "X"

    watcher.until(is_found)
    for _ in range(3):
        assert is_found(watcher.until(lambda report: report["rows"]))


def test_memory_that_moves_to_a_closed_library_s_place_has_none_of_its_names(spawn):
    command = workload("touch_data.c"), "closed", workload("touch_data.c", "-shared", "-fPIC")
    flags = "-e", "page-faults", "-s", "symbol,dcacheline"
    rows = Watcher(spawn, *flags, "--", *command).gather(50, symbol="touch_line")["rows"]
    lines = {row["dcacheline"] for row in rows if row["symbol"] == "touch_line"}
    assert lines and all(line.startswith(("[anon:", "[unmapped:")) for line in lines)


def test_a_breakpoint_names_its_variable_and_its_writer():
    program = workload("touch_data.c", "-no-pie")
    symbols = subprocess.check_output(["nm", program], text=True).splitlines()
    (address,) = [line.split()[0] for line in symbols if line.endswith(" often")]
    event = f"mem:0x{address}/8:w"
    report = summary("-e", event, "-c", 1, "-s", "symbol,symbol_daddr", "--", program, "stores")
    assert share(report, "samples", symbol="store", symbol_daddr="often") == 700
