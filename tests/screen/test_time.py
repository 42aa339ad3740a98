"""Freezing, windows, rewinding, baselines, and targets that end."""

import re
import signal
import subprocess

import pytest

from support.conditions import need_root
from support.terminal import ENTER
from support.watching import go
from support.workloads import workload


def change_phase(screen):
    screen.target.send_signal(signal.SIGUSR1)
    screen.wait_for(r"▁+[▂-▇]+ +late")
    screen.wait_until(lambda: not screen.share("Symbols", "early"), "the first phase to pass")


def test_rewinding_shows_the_phase_that_is_over(watch):
    screen = watch("phases.c", "--window", 1, until="early")
    screen.wait_gone("measured")
    change_phase(screen)
    screen.press("[")
    screen.wait_for(r" 1 s .* until [\d:]{8}  REWIND\n.*\n [\d:]{8} [▁-█]+ [\d:]{8}")
    assert "LIVE" not in screen.text
    screen.press("{")
    screen.wait_until(lambda: not screen.row("Symbols", "late"), "the first phase")
    assert screen.row("DSOs", "early")
    past, time_line = screen.pane("Symbols"), screen.lines[2]
    screen.wait_until(lambda: screen.lines[2] != time_line, "the history to grow")
    assert screen.pane("Symbols") == past
    screen.press(*"}" * 20)
    screen.wait_for("LIVE")
    screen.assert_share("Symbols", "late", 67)


@pytest.mark.slow
def test_a_baseline_shows_what_came_and_what_went(watch):
    screen = watch("phases.c", "--window", 1, "-g", until="early", columns=100, lines=30)
    screen.wait_gone("measured")
    screen.press("b")
    screen.wait_for("baseline(.*\n)+.*change▼")
    change_phase(screen)
    screen.assert_share("Symbols", "late", 67)
    screen.freeze()
    late, early = screen.row("Symbols", "late"), screen.row("Symbols", "early")
    assert late[3] == f"+{late[1]}" and late[4] == "new"
    assert early[0] == "gone" and early[3] == f"-{early[4]}"
    screen.press("F")
    screen.wait_for("red: more")
    line, column = next(
        (y, row.find("▏late")) for y, row in enumerate(screen.lines) if "▏late" in row
    )
    assert screen.screen.buffer[line][column].bg == "ff5f5f"
    screen.press("F", "b")
    screen.wait_for("─ Symbols.*\n +share▼")


def test_zeroing_forgets_and_the_window_cycles(watch):
    screen = watch("phases.c", until="early")
    for window in "last 30 s", r"all [\d.]+ s", "last 1 s", "last 5 s", "last 30 s":
        screen.press("w")
        screen.wait_for(window)
    screen.target.send_signal(signal.SIGUSR1)
    screen.wait_for("late")
    screen.press("z")
    # Well before the window of 30 s would drop it anyway.
    screen.wait_until(lambda: not screen.row("Symbols", "early"), "early to go", timeout=15)
    screen.assert_share("Symbols", "late", 67)
    assert not screen.row("Symbols", "early")


@pytest.mark.slow
def test_a_frozen_screen_sends_nothing(mixed):
    mixed.watch(0.3)
    assert mixed.watch(1) == b""
    mixed.press("f")
    mixed.wait_for("LIVE")
    assert mixed.watch(1)


def test_a_target_that_ends_leaves_its_last_view(ptop):
    script = f"echo spoken; echo shouted >&2; exec {workload('split.c')} 0.4"
    screen = ptop("--", "sh", "-c", script, columns=100)
    screen.wait_for("ENDED\n.*target has ended")
    screen.assert_share("Symbols", "hot_a", 70, within=10)
    assert not re.search("^(spoken|shouted)", screen.text, re.M)
    screen.press(ENTER)
    screen.wait_for(r"burn\(7 \* TENTH\)")
    screen.press("q")
    assert screen.wait_exit() == 0


def test_a_number_of_refreshes_ends_it(watch):
    assert watch("split.c", "-n", 3, until="hot_a").wait_exit() == 0


def test_a_still_screen_gives_its_time_and_only_a_rate_that_held_then(watch):
    screen = watch("split.c", until="hot_a")
    screen.freeze()
    screen.wait_for(r"1999 Hz  last 5 s .* until \d\d:\d\d:\d\d .*FROZEN")
    screen.press("-")
    screen.wait_gone("Hz")
    screen.press("f")
    screen.wait_for(" 999 Hz .*LIVE")
    screen.press(*"{" * 30)
    screen.wait_for("REWIND")
    assert "Hz" not in screen.lines[0]


@pytest.mark.parametrize(
    "end, words", [("exit 3", "exited with status 3"), ("kill $$", "killed by signal 15")]
)
def test_a_command_that_fails_says_how(ptop, end, words):
    screen = ptop("--", "sh", "-c", f"echo boom >&2; {end}")
    screen.wait_for(f"ENDED\n.*{words}")
    screen.press("!")
    screen.wait_for("output follows when you quit")


def test_a_command_is_headed_by_its_name_and_its_last_screen_has_the_whole_run(ptop):
    screen = ptop("--window", 0.2, "--", "/bin/sh", "-c", f"{workload('split.c')} 0.2; sleep 1")
    screen.wait_for("  sh  .*ENDED")
    screen.wait_until(lambda: screen.row("Symbols", "hot_a"), "the start of the run")


@pytest.mark.parametrize("flags", [[], ["--no-bpf"]], ids=str)
def test_a_change_of_rate_misses_no_child(ptop, spawn, flags):
    need_root()
    chain = spawn(workload("chain.c"), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    screen = ptop("-p", int(chain.stdout.readline()), *flags, columns=120)
    screen.wait_for("LIVE")
    go(chain)
    for key, rate in [("-", " 999 Hz"), ("+", " 1999 Hz")] * 4:
        screen.press(key)
        screen.wait_for(rate)
    screen.press("-")
    screen.wait_for(" 999 Hz")
    screen.press("z")
    screen.wait_for("in_link")
    assert "ENDED" not in screen.lines[0]
