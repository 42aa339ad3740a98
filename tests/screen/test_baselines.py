"""A baseline compares like with like, and nothing with what was not measured."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from support import perf_data
from support.conditions import need_bpf
from support.perf_data import SECOND, Event
from support.svg import Picture
from support.terminal import DOWN, ENTER
from support.workloads import workload


@pytest.fixture
def faults(ptop, tmp_path):
    """100 faults a second in two files and, after three seconds, 2,000 in one of them."""
    event = Event("page-faults", config=2)
    records = [event.comm("app"), event.map("/first", 0x1000), event.map("/second", 0x2000)]
    for step in range(601):
        ip, period = (0x1000 if step % 2 else 0x2000, 1) if step < 300 else (0x1000, 20)
        records.append(event.sample(SECOND + step * SECOND // 100, ip, period=period))
    (tmp_path / "data").write_bytes(perf_data.file_form([event], records))
    screen = ptop("-i", tmp_path / "data", "--window", 2, quick=False, cwd=tmp_path)
    screen.wait_for("RECORDING")
    return screen


def mark_the_start(screen):
    screen.press("{", "b", "f")
    screen.wait_for("RECORDING\n.*baseline")


def test_counted_events_are_compared_by_their_rate(faults):
    mark_the_start(faults)
    faults.wait_for(r"100\.0% +2\.0k +\+(1\.9|2\.0)k +50 .* first")
    faults.wait_for(r"gone +0 +-5[01] +5[01] .* second")


def test_the_saved_text_holds_the_comparison_and_the_message_is_true(faults, tmp_path):
    def wait_said(text):
        faults.wait_until(lambda: text in " ".join(faults.text.split()), text)

    mark_the_start(faults)
    faults.press("P")
    wait_said("the Symbols pane of the time shown, with the baseline.")
    (saved,) = tmp_path.glob("*.txt")
    changes = saved.read_text().partition("Changes in events/s since the baseline")[2]
    assert re.search(
        r"\+(1\.9|2\.0)k +50 +2\.0k .* first\n +-5[01] +5[01] +gone .* second", changes
    )
    faults.press("d", "/", "x", ENTER, "P", "1")
    wait_said(".json: the Symbols pane of first, without the baseline, unfiltered.")
    faults.press("F", "P")
    wait_said("the Symbols pane of first, with the baseline, not this view.")


def test_a_saved_flame_graph_has_the_colours_of_the_baseline_and_the_zoom(ptop, tmp_path):
    """Of three commands, one triples its faults, one halves them, and one keeps on."""
    event = Event("page-faults", config=2, fields=perf_data.USUAL | perf_data.CALLCHAIN)
    periods = {"grows": (2, 6), "shrinks": (4, 2), "stays": (2, 2)}
    records = [event.comm(name, pid) for pid, name in enumerate(periods, 1)]
    for step in range(601):
        for pid, pair in enumerate(periods.values(), 1):
            time = SECOND + step * SECOND // 100
            records.append(event.sample(time, pid=pid, period=pair[step >= 300], callers=[0x1800]))
    (tmp_path / "data").write_bytes(perf_data.file_form([event], records))
    screen = ptop("-i", tmp_path / "data", "--window", 2, quick=False, cwd=tmp_path, columns=80)

    def save(message):
        screen.press("P", "5")
        screen.wait_until(lambda: message in " ".join(screen.text.split()), message)
        (saved,) = tmp_path.glob("*.svg")
        picture = Picture(saved.read_bytes())
        saved.unlink()
        return picture

    screen.wait_for("RECORDING")
    mark_the_start(screen)
    picture = save(".svg: the flame graph of the time shown, with the baseline.")
    assert [picture.widest(name).hue for name in periods] == ["red", "green", "grey"]
    assert re.fullmatch(
        r"change \+[34]\d\d events/s, from 20\d", picture.widest("grows").tooltip[-1]
    )
    assert "since the baseline" in picture.notes and "shrunk" in picture.notes

    screen.press("F", DOWN, ENTER)
    picture = save(".svg: the zoomed flame graph of the time shown, with the baseline.")
    assert {path[0]: box.width for path, box in picture.boxes.items() if path} == {"grows": 1180}
    assert "Zoomed to 60.0%: grows" in picture.notes


@pytest.mark.parametrize("keys", ["s", "r"])
def test_a_new_baseline_puts_the_largest_change_first(faults, keys):
    faults.press(*keys)
    mark_the_start(faults)
    faults.wait_for("─ Symbols.*\n.*change▼")
    faults.press("r", "b")
    faults.wait_for("─ Symbols.*\n +share▼")


def test_with_no_figures_there_is_no_baseline_and_it_says_so(watch):
    screen = watch("split.c", "-d", 600, quick=False, until="hot_a")
    screen.press("z", "b")
    screen.wait_for("No baseline yet")


@pytest.mark.slow
def test_a_dso_and_its_callers_are_compared_across_an_upgrade(ptop, tmp_path):
    shutil.copy(workload("split.c"), tmp_path / "srv")
    shutil.copy(workload("split.c", "-O1"), tmp_path / "next")
    script = "./srv 600 & echo $! > pid; wait; mv next srv; exec ./srv 600"
    screen = ptop("-g", "--window", 1, "--", "sh", "-c", script, cwd=tmp_path, columns=100)
    screen.wait_selected("hot_a")
    screen.wait_gone("measured|loading")
    screen.press("b", "d")
    screen.wait_for("all › srv .*any version")
    screen.select("hot_a")
    screen.press("c")
    screen.wait_for(r"─ Callers(.*\n)+.* main ")
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGTERM)

    def wait_compared(title, name):
        """One row, of the new file, that has both figures."""

        def is_compared():
            rows = [line.split() for line in screen.pane(title) if f" {name} " in line]
            return len(rows) == 1 and rows[0][-1] == mark and not {"new", "gone"} & set(rows[0])

        screen.wait_until(is_compared, f"{name} to be compared")

    notes = subprocess.check_output(["readelf", "-n", workload("split.c", "-O1")], text=True)
    mark = f"({re.search('Build ID: (.{6})', notes)[1]})"
    wait_compared("Callers", "main")
    screen.press("c")
    wait_compared("Symbols", "hot_a")


def test_callers_are_not_new_where_the_baseline_has_no_stacks(watch):
    screen = watch("callers.c", until=r"leaf +callers")
    screen.press("b", "c")
    screen.wait_for(r"─ Callers .*the baseline did not measure call stacks(.*\n)+.* direct ")
    assert "change" not in screen.text


def test_an_event_is_not_compared_with_a_time_before_it_was_added(watch):
    screen = watch("split.c", "--window", 0.4, until="hot_a")
    screen.wait_for(r"[▁-█]{4} +hot_a")
    screen.press("b", "e", "/", *"task-clock", ENTER, ENTER, "e")
    screen.wait_for(r"─ Symbols .*the baseline did not measure this event(.*\n)+.* hot_a")
    screen.press("b", "b", *"{" * 30)
    screen.wait_for(r"REWIND\n.*\n \d\d:\d\d:\d\d {2,}[▁-█](.*\n)+.*not sampled at this time")
    assert "gone" not in screen.text


def test_waits_keep_what_tells_them_apart_and_say_when_they_were_not_measured(watch):
    need_bpf()
    screen = watch("naps.c", until="Symbols")
    screen.wait_for(r"Counters(.*\n)+.*\d% ")
    screen.wait_gone(r" 0\.[0-4]\d* s measured")
    screen.press("b", "o")
    screen.wait_for("─ Waits .*the baseline did not measure waits")
    screen.press("b", "b")
    screen.wait_for("change▼.* command +reason +woken by")
    screen.press(*"{" * 30)
    screen.wait_for("Waits were not measured at this time")


def test_a_row_with_no_source_line_names_its_function_on_a_narrow_screen(ptop, spawn):
    screen = ptop("-p", spawn(workload("split.c", "-g0")).pid, columns=56)
    screen.wait_for("hot_a")
    screen.press("b", "v")
    screen.wait_for(r"─ Source lines(.*\n)+.* \?\?:0 \(hot_a\)")
