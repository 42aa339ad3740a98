"""History that is saved as a .ptop file."""

import csv
import re

import pytest

from support import perf_data
from support.batch import run, summary
from support.perf_data import SECOND, Event
from support.svg import Picture
from support.workloads import workload

EXTENSIONS = dict(zip("123456", ["json", "csv", "folded", "pb.gz", "svg", "ptop"]))


def wait_said(screen, pattern):
    screen.wait_until(lambda: re.search(pattern, " ".join(screen.text.split())), pattern)


def save(screen, folder, keys):
    """The files, by their extensions."""
    screen.press("P")
    for key in keys:
        screen.press(key)
        wait_said(screen, rf"Saved \S+\.{EXTENSIONS[key]}:")
    return {path.name.split(".", 1)[1]: path for path in folder.glob("ptop-*")}


@pytest.fixture
def recording(tmp_path):
    """Six seconds of two commands."""
    event = Event()
    records = [event.comm("first", 1), event.comm("second", 2)]
    records += [event.sample(SECOND + i * SECOND // 100, pid=1 + i % 2) for i in range(601)]
    (tmp_path / "data").write_bytes(perf_data.file_form([event], records))
    return tmp_path / "data"


def test_the_file_has_all_history_whatever_the_screen_shows(ptop, recording, tmp_path):
    flags = "--window", 1, "--comms", "first"
    screen = ptop("-i", recording, *flags, quick=False, cwd=tmp_path, columns=80)
    screen.wait_for("RECORDING")
    saved = save(screen, tmp_path, "6")["ptop"]
    wait_said(screen, r"all history \(6 s\), for every process measured, without command arguments")
    screen.wait_for(r"1 JSON .* 5 SVG flame graph  6 history \(\.ptop\)")
    assert saved.stat().st_mode & 0o777 == 0o600
    rows = summary("-i", saved, "-s", "comm")["rows"]
    assert {row["comm"]: row["samples"] for row in rows} == {"first": 301, "second": 300}


def test_quitting_finishes_the_file(ptop, recording, tmp_path):
    screen = ptop("-i", recording, quick=False, cwd=tmp_path)
    screen.wait_for("RECORDING")
    screen.send("P6q")
    assert screen.wait_exit() == 0
    (saved,) = tmp_path.glob("*.ptop")
    assert summary("-i", saved)["samples"] == 601


def test_of_a_ptop_file_the_loaded_part_is_saved(ptop, recording, tmp_path):
    run("-i", recording, "-o", tmp_path / "whole.ptop")
    screen = ptop("-i", tmp_path / "whole.ptop", quick=False, cwd=tmp_path)
    screen.wait_for("RECORDING")
    saved = save(screen, tmp_path, "6")["ptop"]
    wait_said(screen, r"the part that is loaded \(6 s\)")
    assert summary("-i", saved)["samples"] == 601


def csv_rows(path):
    """CPU time is kept as a float, so the order of summing shows in the eighth digit of CPU%."""
    rows = [row for row in csv.DictReader(path.open()) if row["kind"] == "samples"]
    rows.sort(key=lambda row: (row["symbol"], row["dso"], row["weight"]))
    return [float(row.pop("cpu_percent")) for row in rows], rows


@pytest.mark.slow
def test_text_csv_and_svg_of_the_file_are_those_of_the_live_run(ptop, tmp_path):
    screen = ptop("-g", "--", workload("inlined.c"), 0.3, cwd=tmp_path, signals=True)
    screen.wait_for("ENDED")
    live = save(screen, tmp_path, "652")
    read = "-i", live["ptop"]

    run(*read, "-s", "symbol,dso", "-o", tmp_path / "again.csv")
    loads, rows = csv_rows(live["csv"])
    assert csv_rows(tmp_path / "again.csv") == (pytest.approx(loads, abs=1e-4), rows)

    headings = r"^ptop .*|^\S+: \d+ samples.*"
    texts = run(*read).stdout, live["txt"].read_text()
    assert len({tuple(re.findall(headings, text, re.M)) for text in texts}) == 1

    def shapes(text):
        boxes = Picture(text).boxes
        return {path: (box.x, box.width, box.fill, box.label) for path, box in boxes.items()}

    drawn = shapes(run(*read, "--format", "svg").stdout)
    assert drawn == shapes(live["svg"].read_text()) and any("inner" in path for path in drawn)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--cmdlines"]])
def test_arguments_are_saved_only_on_request(ptop, spawn, tmp_path, flags):
    busy = spawn(workload("retitle.c"), "retitle: --password secret", 1)
    screen = ptop("-p", busy.pid, "-s", "pid", *flags, cwd=tmp_path, signals=True)
    screen.wait_for("password secret")
    saved = save(screen, tmp_path, "6")["ptop"]
    wait_said(screen, f" {'with' if flags else 'without'} command arguments")
    assert ("secret" in run("-i", saved, "-s", "pid,cmdline").stdout) == bool(flags)
