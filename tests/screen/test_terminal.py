"""Rough conditions: every way out, odd terminals, and hostile names."""

import os
import random
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.conditions import wait_for
from support.paths import PTOP
from support.terminal import DOWN, ENTER, ESCAPE, TAB, Terminal
from support.workloads import workload


def assert_sane(screen):
    assert screen.modes() == screen.first_modes
    assert not screen.screen.cursor.hidden
    for mode in b"1049", b"1000":
        assert screen.output.rfind(mode + b"l") > screen.output.rfind(mode + b"h") >= 0


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


@pytest.mark.parametrize(
    "way", ["q", "\x1b[21~", "\x03", signal.SIGTERM, signal.SIGHUP, signal.SIGSEGV, signal.SIGABRT]
)
def test_every_way_out_restores_the_terminal(watch, way, tmp_path):
    screen = watch("split.c", until="LIVE", cwd=tmp_path)
    assert screen.modes() != screen.first_modes
    screen.press(way) if isinstance(way, str) else screen.process.send_signal(way)
    assert (screen.wait_exit() != 0) == (way in (signal.SIGSEGV, signal.SIGABRT))
    assert_sane(screen)


def test_a_dropped_link_ends_it_even_with_sighup_ignored(ptop, spawn):
    target = spawn("sleep", 1000)
    # Only a session's leader is sent SIGHUP, so under this shell ptop gets no signal at all.
    script = f"trap '' HUP; {PTOP} -d 1000 -p {target.pid}; exit $?"
    with Terminal(["sh", "-c", script]) as screen:
        screen.wait_for("LIVE")
        screen.hang_up()
        assert screen.process.wait(30) == 0


def test_a_stalled_link_loses_no_samples(watch):
    screen = watch("split.c", "--window", 60, until="hot_a")
    screen.press("\x13")
    screen.watch(1.5)
    screen.press("\x11")
    screen.wait_for(r"lost 0(.*\n)+.*\b([2-9]|\d\d)(\.\d)? s measured")


def test_sigterm_ends_it_while_the_link_is_stalled(watch):
    screen = watch("split.c", until="hot_a")
    screen.press("\x13")
    screen.watch(0.5)
    screen.process.terminate()
    assert screen.wait_exit() == 0
    assert_sane(screen)


def test_ctrl_z_gives_the_terminal_back_and_leaves_the_command_running(ptop):
    with Terminal(["bash", "--norc", "-i"], env={"PS1": "ready> ", "HISTFILE": ""}) as shell:
        shell.wait_for("ready>")
        shell.press(f"{PTOP} -d 0.2 -- {workload('split.c')} 60{ENTER}")
        shell.wait_for("hot_a")
        shell.press("p")
        pid = shell.wait_for(r"─ Processes(?:.*\n)+?.* split +(\d+)")[1]
        shell.press("\x1a")
        shell.wait_for("Stopped")
        assert not shell.screen.cursor.hidden and state_of(pid) == "R"
        shell.press(f"clear; fg{ENTER}")
        shell.wait_gone("Stopped")
        shell.wait_for("LIVE")
        shell.press("p")
        shell.wait_for("─ Threads")
        shell.press("\x1a")
        shell.wait_for("Stopped")
        shell.press(f"kill %1{ENTER}")
        wait_for(lambda: shell.read(0.01) and not Path(f"/proc/{pid}").exists(), "its end")


def test_every_view_survives_every_size_and_a_storm_of_resizes(watch):
    screen = watch("callers.c", "-g", until="leaf")
    sizes = [(1, 1), (2, 3), (500, 1), (1, 200), (9, 5), (25, 8), (150, 17), (500, 200)]
    for keys in "", "\t\t", "\t\t\t[b", "c", "F", "Fca", "e", "?", "!":
        screen.press(keys)
        for size in sizes[: -1 if keys else None]:
            screen.resize(*size)
            screen.press(DOWN)
            screen.read(0.02)
    for _ in range(200):
        screen.resize(random.randint(1, 200), random.randint(1, 60))
    screen.resize(80, 24)
    screen.press(*"\x7f" * 5, "f")
    screen.wait_for(r"LIVE\n all(.*\n)+─ DSOs ─{73}\n(.*\n)+.*q quit\Z")


def test_forty_by_ten_shows_one_pane_at_a_time(watch):
    screen = watch("split.c", until=r"\d% .* hot_a", columns=40, lines=10)
    assert "LIVE" in screen.lines[0] and screen.lines[-1].endswith("q quit")
    for title in "DSOs", "Counters", "Symbols":
        screen.press(TAB)
        screen.wait_for(f"^─ {title}")


def test_random_keys_do_no_harm(watch, tmp_path):
    screen = watch("mixed.c", until="own_work", cwd=tmp_path)
    keys = [*"mMs><rdtSp/KUfzw[]{}bacFvE!?jkHnNg\t\r\x7f\x7f", DOWN, "\x1b[1;5C", "é"]
    chance = random.Random(1)
    for _ in range(40):
        screen.press(*chance.choices(keys, k=15))
        screen.click(chance.randrange(80), chance.randrange(24))
        screen.read(0.02)
    screen.press(TAB, "q")
    assert screen.wait_exit() == 0


@pytest.mark.parametrize("term", ["vt100", "linux", "screen", "tmux-256color", "xterm", "no", None])
def test_terminals_known_and_unknown(watch, term):
    # ncurses leaks a little when it looks for gpm, and when it does not know the terminal.
    settings = {"TERM": term, "ASAN_OPTIONS": "detect_leaks=0"}
    screen = watch("split.c", until=r"\d% .* hot_b +split", env=settings, columns=100)
    screen.press("j")
    screen.wait_selected("hot_b")
    assert ("is unknown here" in screen.text) == (term in ("no", None))


def test_a_terminal_that_cannot_draw_is_refused(ptop):
    screen = ptop("--", "true", env={"TERM": "dumb"}, columns=200)
    assert screen.wait_exit() == 1
    assert "'dumb'" in screen.text and "-b" in screen.text


def test_the_c_locale_gets_ascii_and_no_color_gets_none(watch):
    settings = {"LC_ALL": "C", "NO_COLOR": "1"}
    screen = watch("mixed.c", "-g", until="own_work", passing=["日本"], env=settings)
    screen.press("p", "p", "[")
    screen.wait_for(r"\?\? +\d+")
    screen.press("F")
    screen.wait_for(r"\|own_work")
    assert screen.output.isascii()
    assert not re.search(rb"\x1b\[[\d;]*\b[34][0-8][;m]", screen.output)


def test_wide_characters_keep_the_columns_in_line(watch):
    screen = watch("mixed.c", until="own_work", passing=["日本語e\u0301"], lines=30)
    screen.press("p", "p")
    screen.wait_for("日本語")
    pid = str(screen.target.pid)
    rows = [y for y, line in enumerate(screen.lines) if re.search(rf"\d +{pid} ", line)]
    cells = ("".join(screen.screen.buffer[y][x].data[:1] or "_" for x in range(80)) for y in rows)
    assert len(rows) == 2 and len({line.rindex(pid) for line in cells}) == 1


def test_hostile_names_reach_the_terminal_as_text(ptop, spawn, tmp_path):
    hostile = b"\x1b]0;x\x07\n\xff\xc2\x9b"
    program = os.fsdecode(bytes(tmp_path) + b"/" + hostile)
    shutil.copy(workload("mixed.c"), program)
    subprocess.run(["objcopy", b"--redefine-sym=own_work=w" + hostile, program], check=True)
    target = spawn(program, os.fsdecode(hostile))
    screen = ptop("-g", "-p", target.pid, columns=160, lines=40)
    screen.wait_for(re.escape(r"w\x1b]0;x\x07\x0a\xff"))
    for keys, title in (
        ("pp", "Threads"),
        ("t", "›"),
        ("F", "Flame"),
        ("Fc", "Callers"),
        ("ca", "shares of"),
    ):
        screen.press(keys)
        screen.wait_for(title)
    screen.press(ESCAPE)
    assert not re.search(rb"\x1b\]0|\x07|\xff|\xc2\x9b", screen.output)


def test_keys_come_from_the_terminal_when_the_input_is_elsewhere(watch):
    screen = watch("split.c", until="hot_a", stdin=subprocess.DEVNULL)
    screen.press("q")
    assert screen.wait_exit() == 0
