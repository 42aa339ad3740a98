"""A part of a perf.data's time: --since, --until, -d, -n and --window."""

import os
import re
import shlex
import struct
import time

import pytest

from support import perf_data
from support.batch import reports, run, summary
from support.perf_data import CLOCKS, HOST, ROUND, SECOND, Event, file_form, pipe_form, string

CLOCK = Event()
TICK = SECOND // 100
BOOT = 1798682400 - 100  # the first sample is at 2026-12-31 02:00:00 UTC
DATED = {CLOCKS: struct.pack("IIQQ", 1, 1, BOOT * SECOND, 0)}
RELEASE = 4
BERLIN = {**os.environ, "TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}


def ten_seconds(start=100 * SECOND):
    """One busy CPU. The thread is called t0 in the first second, t1 in the next, and so on."""
    records = [CLOCK.map("/nowhere/app", time=start)]
    for second in range(10):
        now = start + second * SECOND
        records.append(CLOCK.comm(f"t{second}", time=now))
        records += [CLOCK.sample(now + TICK // 2 + i * TICK, period=TICK) for i in range(100)]
        records += [CLOCK.lost(second + 1, now + SECOND // 2), ROUND]
    return records


@pytest.fixture
def saved(tmp_path):
    def save(records=None, features=DATED, form=file_form, event=CLOCK):
        (tmp_path / "perf.data").write_bytes(form([event], records or ten_seconds(), features))
        return tmp_path / "perf.data"

    return save


def samples(report):
    return {row["comm"]: row["samples"] for row in report["rows"]}


@pytest.mark.parametrize("form", [file_form, pipe_form])
def test_a_span_has_its_own_samples_and_losses_and_earlier_names(saved, form):
    span = ["--since", "2026-12-31 03:00:02.5", "--until", "2026-12-31T02:00:04Z"]
    report = summary("-i", saved(form=form), *span, "-s", "comm,dso", env=BERLIN)
    assert samples(report) == {"t2": 50, "t3": 100} and report["lost"] == 3 + 4
    assert {row["dso"] for row in report["rows"]} == {"app"}
    assert (report["seconds"], report["time"]) == (1.5, BOOT + 104)
    assert sum(row["cpu_percent"] for row in report["rows"]) == pytest.approx(100, abs=0.02)


def test_rates_are_of_the_part_of_the_span_that_was_recorded(saved):
    busy = [CLOCK.sample(t * SECOND, period=SECOND) for t in (100, 105, 120)]
    path = saved(busy)
    inside = summary("-i", path, "--since", f"@{BOOT + 101}", "--until", f"@{BOOT + 111}")
    assert inside["seconds"] == 10 and inside["rows"][0]["cpu_percent"] == 10
    beyond = summary("-i", path, "--since", "2001-01-01", "--until", "2200-01-01")
    assert beyond["seconds"] == 20 and beyond["samples"] == 3


@pytest.mark.parametrize("steps", [[], ["-d", 1]])
@pytest.mark.parametrize(
    "span",
    [
        "--since 2027-01-01",
        "--until 2026-12-31",
        f"--since @{BOOT + 102} --until @{BOOT + 102}.001",
    ],
)
def test_a_span_with_no_samples_gives_the_recordings_own_to_paste(saved, span, steps):
    result = run("-i", saved(), *span.split(), *steps, status=1, env=BERLIN)
    own = re.fullmatch("ptop: no samples .* spans (.*)\n", result.stderr)[1]
    assert own == "--since '2026-12-31 03:00:00' --until '2026-12-31 03:00:10'"
    assert result.stdout == ""
    assert summary("-i", saved(), *shlex.split(own), env=BERLIN)["samples"] == 1000


def test_a_recording_with_no_time_of_day_is_dated_only_in_its_own_boot(saved):
    here = {HOST: string(os.uname().nodename), RELEASE: string(os.uname().release)}
    now, wall = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW), time.time()
    path = saved(ten_seconds(now - 10 * SECOND), here)
    report = summary("-i", path, "--since", f"@{wall - 5}", "-s", "comm")
    assert samples(report)["t9"] == 100 and "t0" not in samples(report)

    os.utime(path, (1, 1))
    assert "-k mono" in run("-i", path, "--since", "-1h", status=2).stderr
    elsewhere = saved(features={**here, HOST: string("elsewhere")})
    assert "'--until' needs the time" in run("-i", elsewhere, "--until", "now", status=2).stderr
    copied = saved(ten_seconds(now + 3600 * SECOND), here)
    assert "does not fit this boot" in run("-i", copied, "--since", "-1h", status=1).stderr


@pytest.mark.parametrize("flag, value", [("--since", "-1h"), ("-n", 1), ("--window", 1)])
def test_a_recording_with_no_time_stamps_has_no_parts(saved, flag, value):
    event = Event(fields=perf_data.USUAL & ~perf_data.TIME)
    path = saved([event.sample(0)], event=event)
    assert f"'{flag}' needs time stamps" in run("-i", path, flag, value, status=2).stderr


def test_damage_at_the_end_costs_no_earlier_step(saved):
    result = run("-i", saved([*ten_seconds(), perf_data.record(9, bytes(8))]), "-d", 1, status=1)
    assert result.stdout.count(" samples, ") == 10


@pytest.mark.parametrize(
    "flags, expected",
    [
        ("", [range(10)]),
        ("-d 4", [range(4), range(4, 8), range(8, 10)]),
        ("-d 4 --summary", [range(10)]),
        ("-d 2 -n 2", [range(2), range(2, 4)]),
        ("-d 2 -n 2 --summary", [range(4)]),
        ("-n 3", [range(3)]),
        ("-n 2000000000 -d 86400", [range(10)]),
        ("--window 3", [range(7, 10)]),
        ("--window 60", [range(10)]),
        ("--window all", [range(10)]),
        ("--window 4 -d 2", [range(6, 8), range(8, 10)]),
        ("--window 2 -n 5", [range(3, 5)]),
        (f"--since @{BOOT + 103} -n 2", [range(3, 5)]),
        (f"--until @{BOOT + 106} --window 2", [range(4, 6)]),
    ],
)
def test_steps_and_windows(saved, flags, expected):
    found = reports("-i", saved(), "-s", "comm", *flags.split())
    assert len(found) == len(expected)
    for report, seconds in zip(found, expected):
        whole = {name for name, count in samples(report).items() if count > 2}
        assert whole == {f"t{second}" for second in seconds}
        assert report["samples"] == pytest.approx(100 * len(seconds), abs=2)
        assert report["seconds"] == pytest.approx(len(seconds), abs=0.02)
