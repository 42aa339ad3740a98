"""At 80x24 the screen explains itself: its columns, its hidden rows and its notices."""

import re
import subprocess

import pytest

from support.conditions import need_bpf
from support.terminal import END, ESCAPE
from support.workloads import workload


def assert_explained(screen, *keys):
    """After each key. The help lists every column of the view, also those that do not fit."""
    for key in keys:
        screen.press(key, "?")
        screen.wait_for("Columns of this view")
        assert "not explained" not in screen.text, screen.text
        screen.press(ESCAPE)


@pytest.mark.slow
def test_the_help_explains_every_column(watch):
    need_bpf()
    size = {"columns": 160, "lines": 100}
    screen = watch("split.c", "-M", "switches=cs", until="hot_a", signals=True, **size)
    screen.wait_for("mem ")
    screen.press("?")
    screen.wait_for("trend +the last ten")
    screen.press(ESCAPE)
    assert_explained(screen, *"bppppiivv", *"m" * 9, *"ee")
    screen.press("c")
    assert_explained(screen, *"fcoppppp")
    screen.press("o", "f")
    screen.select("hot_a")
    screen.press("a")
    screen.wait_for(" line  source")
    assert_explained(screen, *"ss")


def test_a_list_counts_the_rows_that_are_out_of_sight(watch):
    screen = watch("split.c", until="hot_a")
    screen.press("e")
    below = screen.wait_for(r" (\d+) below ─$")[1]
    screen.press(END)
    screen.wait_for(rf"─ {below} above ─$")


def test_a_notice_that_is_cut_keeps_its_cure(ptop, spawn, tmp_path):
    program = tmp_path / ("a_long_name_" * 8)
    subprocess.run(["strip", "-o", program, workload("split.c")], check=True)
    screen = ptop("-p", spawn(program).pid, "--dsos", program.name)
    screen.wait_for(r"^ ! a_long_name\w*…")
    cut = screen.text
    screen.press("!")
    screen.wait_for("─ Notices")
    cure = re.search(r"has no symbols: (.*?--debuginfod)", " ".join(screen.text.split()))[1]
    assert cure in cut
