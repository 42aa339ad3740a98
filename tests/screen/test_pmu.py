"""The screen on a stand-in for a PMU."""

from pmu.drivers import ZEN_4
from support.terminal import ENTER


def test_default_columns_give_way_to_an_event_that_is_added(stand_in, watch):
    screen = watch("split.c", until="hot_a", columns=140, lines=30, **stand_in(ZEN_4).options)
    screen.wait_for(r"cycles 1999 Hz(.*\n)+.* IPC .*miss")
    screen.press("e", "/", *"branch-misses", ENTER, ENTER, "e")
    screen.wait_for("branch-misses 1999 Hz")
    screen.wait_gone(r"IPC .*miss")
    screen.wait_for(" IPC ")
    screen.assert_share("Symbols", "hot_a", 70)
