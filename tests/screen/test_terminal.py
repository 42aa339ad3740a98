"""Rough conditions: every way out, odd terminals, and hostile names."""

import os
import random
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import sanitizers
from support.batch import summary
from support.conditions import wait_for
from support.noise import measured
from support.paths import PTOP, WORKLOADS
from support.terminal import BEGIN_UPDATE, DOWN, END_UPDATE, ENTER, ESCAPE, TAB, Terminal
from support.workloads import compile_workload, workload


def assert_sane(screen):
    assert screen.modes() == screen.first_modes
    assert not screen.screen.cursor.hidden
    for mode in b"1049", b"1000", b"2026":
        assert screen.output.rfind(mode + b"l") > screen.output.rfind(mode + b"h") >= 0


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def has_ended(pid):
    return not Path(f"/proc/{pid}/exe").exists()


FATAL_SIGNALS = signal.SIGSEGV, signal.SIGABRT, signal.SIGXCPU


@pytest.mark.parametrize(
    "way", ["q", "\x1b[21~", "\x03", signal.SIGTERM, signal.SIGHUP, *FATAL_SIGNALS]
)
def test_every_way_out_restores_the_terminal_and_ends_the_command(ptop, way, tmp_path):
    script = "echo $$ >pid; exec sleep 1000"
    # A sanitizer would report the signal as a crash.
    screen = ptop(
        "--", "sh", "-c", script, cwd=tmp_path, env=sanitizers.environment("handle_segv=0")
    )
    screen.wait_for("LIVE")
    assert screen.modes() != screen.first_modes
    pid = wait_for(lambda: "".join(map(Path.read_text, tmp_path.glob("pid"))), "the command")
    screen.press(way) if isinstance(way, str) else screen.process.send_signal(way)
    assert (screen.wait_exit() != 0) == (way in FATAL_SIGNALS)
    assert_sane(screen)
    wait_for(lambda: has_ended(int(pid)), "the command to end")


@pytest.mark.unsanitized("the sanitizer's allocator meets the limit first, and reports it")
def test_a_limit_that_ends_it_is_named_on_a_sane_terminal(watch, tmp_path):
    screen = watch("split.c", until="hot_a", cwd=tmp_path)
    resource.prlimit(screen.process.pid, resource.RLIMIT_DATA, (1, 1))
    screen.press("c")
    assert screen.wait_exit() != 0
    assert_sane(screen)
    assert re.search(b"cannot start a thread|out of memory", screen.output.rpartition(b"1049l")[2])


@pytest.mark.parametrize(
    "flags, stalled", [("-d 1000", False), ("-d 0.01", True), ("-b -d 0.01", True)]
)
def test_a_dropped_link_ends_it_even_with_sighup_ignored(ptop, spawn, flags, stalled):
    target = spawn("sleep", 1000)
    # Only a session's leader is sent SIGHUP, so under this shell ptop gets no signal at all.
    script = f"trap '' HUP; {PTOP} {flags} -p {target.pid}; exit $?"
    with Terminal(["sh", "-c", script]) as screen:
        screen.wait_for("LIVE|samples")
        if stalled:
            screen.press("\x13", "?")
            screen.watch(0.2)
        screen.hang_up()
        assert screen.process.wait(30) in ((0, 1) if "-b" in flags else (0,))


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
        shell.press(f"{PTOP} --no-signals -d 0.2 -- {workload('split.c')} 60{ENTER}")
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


@pytest.mark.parametrize("at_first", [True, False])
def test_a_job_in_the_background_waits_and_can_be_ended(ptop, spawn, at_first):
    command = f"{PTOP} -p {spawn('sleep', 1000).pid}"
    with Terminal(["bash", "--norc", "-ib"], env={"PS1": "ready> ", "HISTFILE": ""}) as shell:
        shell.wait_for("ready>")
        if not at_first:
            shell.press(command, ENTER)
            shell.wait_for("LIVE")
            shell.press("\x1a")
            shell.wait_for("Stopped")
            command = "bg"
        shell.press(f"clear; {command}{' &' * at_first}{ENTER}", f"wait %1; echo is $!.{ENTER}")
        pid = int(shell.wait_for(r"is (\d+)\.")[1])
        wait_for(lambda: state_of(pid) == "T", "it to stop")
        shell.press(f"kill %1{ENTER}")
        wait_for(lambda: shell.read(0.01) and has_ended(pid), "its end")
        assert not shell.screen.cursor.hidden


def test_every_view_survives_every_size_and_a_storm_of_resizes(watch):
    screen = watch("callers.c", "-g", until="leaf")
    sizes = [(1, 1), (2, 3), (500, 1), (1, 200), (9, 5), (25, 8), (150, 17), (500, 200)]
    for keys in "", "\t\t", "\t\t\t[b", "c", "F", "Fca", "e", "x", "?", "!":
        screen.press(keys)
        for size in sizes[: -1 if keys else None]:
            screen.resize(*size)
            screen.send(DOWN)
            screen.read(0.02)
    for _ in range(200):
        screen.resize(random.randint(1, 200), random.randint(1, 60))
    screen.resize(80, 24)
    screen.press(*"\x7f" * 5, "f")
    screen.wait_for(r"LIVE\n all(.*\n)+─ DSOs .{72}─\n(.*\n)+.*q quit\Z")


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
        screen.send(*chance.choices(keys, k=15))
        screen.click(chance.randrange(80), chance.randrange(24))
        screen.read(0.02)
    screen.press(TAB, "q")
    assert screen.wait_exit() == 0


@pytest.mark.parametrize("term", ["vt100", "linux", "screen", "tmux-256color", "xterm", "no", None])
def test_terminals_known_and_unknown(watch, term):
    # ncurses leaks a little when it looks for gpm, and when it does not know the terminal.
    settings = {"TERM": term, "LSAN_OPTIONS": "detect_leaks=0"}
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


def test_decimal_commas_change_no_figure(watch, tmp_path):
    subprocess.run(["localedef", "-ide_DE", "-fISO-8859-1", tmp_path / "de_DE"], check=True)
    settings = {**os.environ, "LOCPATH": str(tmp_path), "LC_ALL": "de_DE"}
    assert subprocess.check_output(["locale", "decimal_point"], env=settings) == b",\n"
    screen = watch("split.c", until=r"\d\.\d% .* hot_a", env=settings)
    assert not re.search(r"\d,\d%", screen.text)
    report = summary("-n", 1, "-d", 0.25, "-p", screen.target.pid, env=settings)
    assert report["seconds"] >= 0.2


def test_wide_characters_keep_the_columns_in_line(watch):
    screen = watch("mixed.c", until="own_work", passing=["日本語e\u0301"], lines=30)
    screen.press("p", "p")
    screen.wait_for("日本語")
    pid = str(screen.target.pid)
    rows = [y for y, line in enumerate(screen.lines) if re.search(rf"\d +{pid} ", line)]
    cells = ("".join(screen.screen.buffer[y][x].data[:1] or "_" for x in range(80)) for y in rows)
    assert len(rows) == 2 and len({line.rindex(pid) for line in cells}) == 1


HOSTILE = b"\x1b]0;x\x07\n\xff\xc2\x9b"
HARM = rb"\x1b\]0|\x07|\xff|\xc2\x9b"


def test_hostile_names_reach_the_terminal_as_text(ptop, spawn, tmp_path):
    program = os.fsdecode(bytes(tmp_path) + b"/" + HOSTILE)
    shutil.copy(workload("mixed.c"), program)
    subprocess.run(["objcopy", b"--redefine-sym=own_work=w" + HOSTILE, program], check=True)
    target = spawn(program, os.fsdecode(HOSTILE))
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
    assert not re.search(HARM, screen.output)


def test_hostile_source_lines_and_their_paths_stay_text(ptop, spawn, tmp_path):
    one_line = HOSTILE.replace(b"\n", b"")
    source = tmp_path / os.fsdecode(one_line + b".c")
    source.write_bytes((WORKLOADS / "hot_line.c").read_bytes().replace(b"HOT", one_line))
    target = spawn(compile_workload(source, tmp_path / "program", f"-I{WORKLOADS}"))
    screen = ptop("-p", target.pid, columns=200, lines=40)
    screen.wait_selected("work")
    screen.press(ENTER)
    screen.wait_for(r"SPIN.*\\x1b\]0;x\\x07\\xff")
    assert not re.search(HARM, screen.output)
    row = summary("-n", 1, "-d", 0.3, "-s", "srcline", "-p", target.pid)["rows"][0]
    assert one_line.decode(errors="backslashreplace") + ".c:" in row["srcline"]


def test_keys_come_from_the_terminal_when_the_input_is_elsewhere(watch):
    screen = watch("split.c", until="hot_a", stdin=subprocess.DEVNULL)
    screen.press("q")
    assert screen.wait_exit() == 0


def test_a_frame_leaves_in_one_write_and_not_in_one_a_line(mixed):
    pid = mixed.process.pid

    def writes():
        return int(re.search(r"syscw: (\d+)", Path(f"/proc/{pid}/task/{pid}/io").read_text())[1])

    before, start = writes(), len(mixed.output)
    mixed.press("?")
    mixed.wait_gone("own_work")
    mixed.press(ESCAPE)
    mixed.wait_for("own_work")
    # Each also has a write for each of its marks.
    assert measured((writes() - before) / mixed.output.count(BEGIN_UPDATE, start)) <= 6


def test_all_that_is_drawn_is_between_the_marks_of_synchronized_output(watch):
    screen = watch("split.c", until="hot_a")
    screen.resize(90, 30)
    screen.press("?")
    screen.wait_gone("hot_a")
    frames = screen.output.split(END_UPDATE)[1:-1]
    outside = b"".join(frame.partition(BEGIN_UPDATE)[0] for frame in frames)
    assert frames and re.fullmatch(rb"(\x1b=|\x1b\[\?1h)*", outside), "more than the keypad's mode"
