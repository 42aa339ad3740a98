"""A made-up night in a .ptop file, a folder and a pipe. night.c says what is in each phase."""

import fcntl
import os
import re
import subprocess

import pytest

from support.paths import PTOP
from support.terminal import DOWN, ENTER, ESCAPE

MIDNIGHT = 1766966400  # 2025-12-29 in UTC
HOUR = 360  # intervals
NIGHT = (
    f"calm:{HOUR}",
    f"full:{HOUR}",
    f"calm:{HOUR}",
    "throttled:30",
    f"calm:{HOUR - 30}",
    "killed:1",
    f"calm:{HOUR - 1}",
)


def night(*phases, start=MIDNIGHT):
    program = PTOP.parent / "tests" / "screen" / "night"
    return subprocess.run([program, str(start), *phases], capture_output=True, check=True).stdout


@pytest.fixture
def view(ptop, tmp_path):
    def start(*phases, flags=(), zone="UTC", env=None, start=MIDNIGHT, **options):
        (tmp_path / "n.ptop").write_bytes(night(*phases, start=start))
        settings = {"TZ": zone, **(env or {})}
        screen = ptop(
            "-i", "n.ptop", *flags, quick=False, signals=True, env=settings, cwd=tmp_path, **options
        )
        screen.wait_for("RECORDING")
        return screen

    return start


def wait_window(screen, length, end):
    screen.wait_for(rf" {length}  .*until Dec 29 2025 {end} +(REWIND|RECORDING)")


def go_to(screen, time):
    screen.press("T", time, ENTER)


def test_keys_go_from_finding_to_finding_and_explain_it(view):
    screen = view(*NIGHT)
    wait_window(screen, "all 5 h", "05:00:00")
    assert "▲ Dec 29 2025 04:00:10 A process was killed" in screen.lines[2]
    screen.press("n")
    wait_window(screen, "10 s", "03:00:10")
    assert "api.service is throttled 60%" in screen.lines[2]
    assert "Finding 1 of 2: throttled, for 5 min" in screen.text
    screen.press("x", ENTER)
    screen.wait_breadcrumb("all", "why", "api.service")
    screen.wait_exact_share("Symbols", "compress", 75)
    screen.press("n")
    wait_window(screen, "10 s", "04:00:10")
    assert "throttled" not in screen.text and screen.breadcrumb.endswith("api.service")
    screen.press("n")
    screen.wait_for("No finding begins later")
    screen.press("F", "N")
    wait_window(screen, "10 s", "03:00:10")
    screen.wait_for("▏compress")


def test_the_time_line_needs_no_colour_and_a_click_in_a_gap_says_why(view):
    screen = view(*NIGHT, flags=["--window", 30], env={"LC_ALL": "C", "NO_COLOR": "1"})
    cells, labels = screen.lines[2:4]
    assert re.fullmatch(r" \.+/+\.+\*+\.+\*\.+", cells), screen.text
    assert abs(labels.index("|03:00") - cells.index("*")) <= 1
    assert labels.startswith(" Dec 29 2025 00:00") and labels.endswith("05:00")
    screen.click(cells.index("/") + 8, 2)
    screen.wait_for(
        r"Nothing was recorded from .* 01:00:00 to .* 02:00:00: the\s+disk\s+was\s+full"
    )
    assert "serve" not in screen.text
    screen.press("[")
    wait_window(screen, "30 s", "01:00:00")
    screen.click(cells.index("*"), 2)
    wait_window(screen, "10 s", "03:00:10")


def test_a_gap_dilutes_nothing(view):
    screen = view("throttled:30", f"full:{HOUR}", "throttled:30", columns=120)
    screen.wait_for("all 70 min(.*\n)+.* 60 min not recorded")
    assert screen.row("Symbols", "compress")[1] == "30.0"
    assert screen.row("Symbols", "compress")[3:5] == ["▇", "▇"]
    screen.press("x")
    screen.wait_for("throttled 60%")


def test_a_baseline_and_the_selection_outlast_a_load(view):
    screen = view(*NIGHT, flags=["--window", 60], columns=110)
    go_to(screen, "03:04")
    wait_window(screen, "60 s", "03:04:00")
    screen.press(DOWN)
    screen.wait_selected("serve")
    screen.press("b", "^")
    wait_window(screen, "60 s", "00:01:00")
    assert "baseline Dec 29 2025 03:04:00" in screen.lines[1] and "serve" in screen.selection
    assert screen.row("Symbols", "compress")[0] == "gone" and "throttled" not in screen.text
    screen.press("w", "]")
    wait_window(screen, "90 s", "00:01:30")
    screen.press("w", "w")
    go_to(screen, "04:17:20")
    wait_window(screen, "60 min", "04:17:20")
    screen.press("[")
    wait_window(screen, "60 min", "04:11:20")
    go_to(screen, "3")
    screen.wait_for("'3' is ambiguous")
    go_to(screen, "07:00")
    screen.wait_for("There is nothing from Dec 29 2025 07:00:00")
    wait_window(screen, "60 min", "05:00:00")


def test_labels_are_what_the_clock_showed(view):
    """Summer time ends at 01:00 UTC, and later the clock is set back by five minutes."""
    phases = "calm:180", "killed:1", "calm:359", "killed:1", "calm:359", "back:30", "killed:1"
    screen = view(*phases, zone="CET-1CEST,M3.5.0,M10.5.0/3", start=1761436800)
    for time in "02:30:10 CEST", "02:30:10 CET", "03:25:10":
        screen.press("n")
        screen.wait_for(f"until Oct 26 2025 {time} +REWIND")


def test_an_annotation_has_the_known_lines_and_waits_open_first(view):
    screen = view("calm:3", "waiting:3")
    screen.wait_for(r"─ Waits(.*\n)+.* 2\.0 .*flush +api +lock")
    screen.press("o")
    screen.wait_exact_share("Symbols", "serve", 100)
    screen.press("a")
    screen.wait_for(r"no code and no source text(.*\n)+ +75\.0% .* 11\n +25\.0% .* 14$")
    screen.press(ESCAPE, "^", "o")
    screen.wait_for("Waits were not recorded at this time")
    for key in "eg+z":
        screen.press(key)
        screen.wait_for("This is a recording")


@pytest.mark.slow
def test_a_folder_is_followed_while_its_recorder_runs(ptop, tmp_path):
    (tmp_path / "00000001-20251229T000000Z.ptop").write_bytes(night("calm:6"))
    lock = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    screen = ptop("-i", tmp_path, quick=False, signals=True, env={"TZ": "UTC"})
    screen.wait_for("all 60 s .* 00:01:00 +FOLLOWING")
    (tmp_path / "next").write_bytes(night("throttled:6", start=MIDNIGHT + 60))
    (tmp_path / "next").rename(tmp_path / "00000002-20251229T000100Z.ptop")
    screen.wait_for("all 2 min .* 00:02:00 +FOLLOWING\n.*\n.*throttled 60%")
    os.close(lock)
    screen.wait_for("RECORDING")


@pytest.mark.parametrize("stalls", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_pipe_is_like_a_live_run_until_it_stalls_or_ends(ptop, stalls):
    screen = ptop("-i", "-", quick=False, signals=True, stdin=subprocess.PIPE, env={"TZ": "UTC"})
    with screen.process.stdin as pipe:
        pipe.write(night(*["brief:10"] if stalls else ["calm:3", "throttled:2", "calm:3"]))
        pipe.flush()
        if stalls:
            screen.wait_for(r"STALLED\n.*nothing has come for \d+ s")
        else:
            screen.wait_for("made .*last 5 s .*00:01:20 +(STREAM|STALLED)")
            screen.press("g")
            screen.wait_for("This is a stream")
            screen.press("N")
            screen.wait_for("00:00:40 +REWIND\n.*\n.*throttled 60%")
            screen.press("f")
    screen.wait_for("ENDED\n.*the stream has ended")
