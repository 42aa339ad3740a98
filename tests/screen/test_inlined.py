"""Inlined functions, and the folds of the flame graph."""

import re

import pytest

from support import pprof
from support.terminal import DOWN, ENTER, ESCAPE
from support.workloads import workload

pytestmark = pytest.mark.slow


def test_i_gives_rows_by_source_function_that_can_be_drilled(watch):
    screen = watch("inlined.c", "--window", 2, until=r"run +inlined", columns=100, lines=40)
    screen.press("/", *"inner", ENTER)
    screen.wait_for("i lists inlined functions")
    screen.press("i")
    screen.wait_for(r"─ Functions /inner(.*\n)+.*[▂-▇] +inner \(inlined\)")
    screen.press(ENTER)
    screen.wait_for("─ inner, inlined into run")
    screen.wait_selected("HOT")
    screen.press(ESCAPE, ESCAPE, "/", *"both", ENTER)
    screen.wait_for(r"both \(partly inlined\)")
    screen.press(ENTER)
    assert screen.measure_match(r"^ +([\d.]+)% .* TWICE") > 95
    screen.press(ESCAPE, ESCAPE, "b")
    screen.wait_for(r"change▼(.*\n)+.* inner \(inlined\)")


def test_callers_and_a_search_have_inlined_frames(watch):
    screen = watch("inlined.c", "-g", until=r"children(.*\n)+.*run +inlined", lines=30)
    screen.press("/", *"outer", ENTER)
    screen.wait_for(r"─ Symbols(.*\n)+.* outer \(inlined\)")
    screen.press("c")
    screen.wait_for(r"Callers(.*\n)+.* run (.*\n)+ outer \(inlined\)(.*\n)+.* inner \(inlined\)")


def test_the_past_has_inlined_frames_and_so_has_a_saved_file(ptop, tmp_path):
    screen = ptop("-g", "--", workload("inlined.c"), 0.8, cwd=tmp_path)
    screen.wait_for("ENDED")
    screen.press("[", "[", "F")
    screen.wait_for(r"REWIND(.*\n)+.*┊outer \(inlined\).*\n.*┊inner \(inlined\)")
    screen.press("P", "3")
    screen.wait_for(r"Saved .*\.folded")
    (saved,) = tmp_path.glob("*.folded")
    assert ";main;run;outer;inner " in saved.read_text()


def test_a_saved_file_waits_for_lines_that_the_screen_has_not_read(watch, tmp_path):
    screen = watch("inlined.c", until=r"run +inlined", cwd=tmp_path)
    screen.press("P", "4", "q")
    assert screen.wait_exit() == 0
    (saved,) = tmp_path.glob("*.pb.gz")
    assert "inner" in {lines[0][0] for lines in pprof.locations(saved)}


def test_a_chain_is_folded_searched_zoomed_and_unfolded(watch):
    screen = watch("frames.c", "-g", "--no-inline", until="leaf", passing=[600, "recursion"])
    screen.press("F")
    screen.wait_for(r"▸\d+ frames folded: .*recurse.*\n(▏recurse.*\n)+▏leaf")
    screen.freeze()
    screen.press(DOWN, DOWN)
    screen.wait_selected("frames folded: ")
    count = int(re.search(r"\d+", screen.selection)[0])
    screen.press("u")
    screen.wait_for(r"▏_start(.*\n)+(▏recurse.*\n){10}")
    screen.press("u")
    screen.wait_selected(f"▸{count} frames folded")
    screen.press("/", *"in_recursion", ENTER, "n")
    screen.wait_selected("in_recursion")
    screen.press(ENTER)
    screen.wait_for(r"› in_recursion(.*\n)+▏in_recursion.*\n▸\d+ frames folded")
    screen.press(DOWN, ENTER)
    screen.wait_for(r"(▏recurse.*\n){12}")
