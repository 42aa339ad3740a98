"""Reports of .ptop recordings that have gaps, or lack what is asked for."""

import csv
import os
import struct

import pytest

from support import perf_data, pprof
from support.batch import run, summary
from support.perf_data import CLOCKS, SECOND, Event, file_form
from support.svg import Picture

NIGHT = 1798682400  # 2026-12-31 02:00:00 UTC
UTC = {**os.environ, "TZ": "UTC"}
TICK = SECOND // 100


def store(path, start, event=Event()):
    """Four seconds of one busy CPU, from that Unix time."""
    samples = [event.sample(SECOND + i * TICK, period=TICK * bool(i) or 1) for i in range(401)]
    clocks = {CLOCKS: struct.pack("IIQQ", 1, 1, (start - 1) * SECOND, 0)}
    path.with_suffix("").write_bytes(file_form([event], samples, clocks))
    run("-i", path.with_suffix(""), "-o", path)
    return path


@pytest.fixture
def three_runs(tmp_path):
    (tmp_path / "runs").mkdir()
    for hour in range(3):
        store(tmp_path / "runs" / f"{hour}.ptop", NIGHT + 3600 * hour)
    return tmp_path / "runs"


def test_only_measured_time_counts(three_runs, tmp_path):
    report = summary("-i", three_runs)
    assert (report["seconds"], report["time"]) == (12, NIGHT + 7204)
    assert [row["cpu_percent"] for row in report["rows"]] == [pytest.approx(100, abs=0.01)]
    lines = run("-i", three_runs, "--format", "csv").stdout.splitlines()
    assert {float(row["seconds"]) for row in csv.DictReader(lines)} == {12}
    run("-i", three_runs, "-o", tmp_path / "out.pb.gz")
    assert pprof.read(tmp_path / "out.pb.gz").duration == 12 * SECOND


def test_a_summary_that_is_stored_keeps_its_gaps_out(three_runs, tmp_path):
    run("-i", three_runs, "--summary", "-o", tmp_path / "one.ptop")
    assert summary("-i", tmp_path / "one.ptop")["seconds"] == 12


def test_titles_give_the_span(three_runs):
    title = run("-i", three_runs, env=UTC).stdout.splitlines()[0]
    assert title.endswith("  2026-12-31 04:00:04  12.00 s measured since 2026-12-31 02:00:00")
    notes = Picture(run("-i", three_runs, "--format", "svg", env=UTC).stdout).notes
    assert "2026-12-31 02:00:00 to 04:00:04 +0000, 12 s measured" in notes


def test_a_span_names_both_days_and_both_zones(tmp_path):
    path = store(tmp_path / "autumn.ptop", 1792889998)  # two seconds before summer time ends
    for zone, span in {
        "CET-1CEST,M3.5.0,M10.5.0/3": "2026-10-25 02:59:58 +0200 to 02:00:02 +0100, 4 s",
        "AAA+1": "2026-10-24 23:59:58 to 2026-10-25 00:00:02 -0100, 4 s",
    }.items():
        picture = run("-i", path, "--format", "svg", env={**os.environ, "TZ": zone}).stdout
        assert span in Picture(picture).notes


def test_what_a_ptop_file_lacks_is_not_put_down_to_perf(tmp_path):
    path = store(tmp_path / "no_cpus.ptop", NIGHT, Event(fields=perf_data.USUAL & ~perf_data.CPU))
    notices = " ".join(summary("-i", path, "-s", "cpu")["notices"])
    assert "lacks the CPUs of its samples" in notices and "perf record" not in notices
