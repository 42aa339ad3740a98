"""From a hot symbol to its cause: callers, the flame graph, annotation, waits and data."""

import re

import pytest

from support.conditions import need_bpf
from support.noise import measured
from support.terminal import DOWN, ENTER, ESCAPE, LEFT, RIGHT, TAB, UP
from support.workloads import workload


def select_nap(screen):
    screen.wait_until(lambda: {"nap", "sleep"} <= set(screen.selection.split()), "its sleep")


def test_callers_and_callees_are_walked_both_ways(watch):
    screen = watch("callers.c", "--window", 2, until=r"leaf +callers", columns=100, lines=30)
    screen.press("c")
    screen.assert_share("Callers", "direct", 70)
    screen.assert_share("Callers", "compare", 30)
    screen.press(ENTER)
    screen.wait_breadcrumb("all", "calls of leaf", "direct")
    assert screen.row("Callers", "main") and screen.row("Callees", "leaf")
    screen.press(ENTER, TAB)
    screen.select("sorting")
    screen.press(ENTER)
    screen.wait_breadcrumb("all", "calls of leaf", "direct", "main", "sorting")
    screen.press("c")
    screen.wait_for(r"share▼ +CPU% +children")
    screen.press("/", *"sorting")
    assert 20 <= screen.measure_match(r"^ +0\.[01]% +0\.[01] +([\d.]+)% .* sorting") < 40


def test_the_flame_graph_moves_zooms_and_searches(watch):
    screen = watch("callers.c", "--no-inline", until="leaf", columns=100, lines=30)

    def width(name):
        box = re.search(rf"▏{name} *", "\n".join(line.ljust(100) for line in screen.lines))
        return len(box[0]) if box else 0

    screen.press("F")
    assert 62 < screen.measure(lambda: width("compare") and width("direct"), "the graph") < 78
    screen.freeze()
    screen.wait_for("▏qsort")  # a box is known by its path, so all of that must have its names
    screen.press("/", *"compare", ENTER)
    assert 20 < measured(float(screen.wait_for(r"/compare .* ([\d.]+)% matches")[1])) < 40
    screen.press("n")
    screen.wait_selected("compare")
    screen.press(ENTER)
    screen.wait_breadcrumb("all", "flame graph", "compare")
    assert width("compare") == 100 and not width("direct")
    screen.press(ESCAPE)
    screen.wait_gone("matches")
    screen.press(ESCAPE)
    screen.wait_breadcrumb("all", "flame graph")
    for keys, name in ([DOWN], "leaf"), ([UP], "compare"):
        screen.press(*keys)
        screen.wait_selected(name)
    screen.press("/", *"sorting", ENTER, "n", LEFT)
    screen.wait_for("^ (direct|cpu_seconds|clock_gettime)")
    screen.press(RIGHT)
    total, own = map(float, screen.wait_for(r"^ sorting  ([\d.]+)%, self ([\d.]+)%").groups())
    assert 20 <= measured(total) < 40 and measured(own) < 0.2


def test_annotation_opens_on_the_hottest_line(watch):
    screen = watch("hot_line.c", until=r"work +hot_line", columns=110, lines=40)
    screen.press(ENTER)
    assert 64 <= screen.measure_match(r"^ +([\d.]+)% .* HOT") < 77
    screen.press("H")
    screen.wait_selected("HOT")
    assert re.search(r"stir, inlined from .*hot_line\.c", screen.text)
    assert 20 <= measured(float(screen.wait_for(r"^ {8,}([\d.]+)% .* CALL")[1])) < 40
    screen.press(TAB)
    screen.wait_selected("WARM")
    screen.press("s")
    screen.wait_for(r"instruction(.*\n)+.*(call|bl) .*report")
    screen.press("s")
    screen.wait_selected("WARM")
    screen.press(ESCAPE, "v")
    screen.wait_for(r"─ Source lines(.*\n)+.*hot_line\.c:\d+ +work")


def test_waits_show_their_reason_in_the_panes_and_the_flame_graph(watch):
    need_bpf()
    screen = watch("naps.c", until="Symbols", columns=110, lines=36)
    screen.press("o")
    screen.wait_for(r"off-cpu(.*\n)+.*wait%▼.*reason +woken by(.*\n)+ +[\d.]+ .* nap .* sleep ")

    def asleep():
        """Of the waiting that is not for a CPU, which depends on the machine's other work."""
        text = "\n".join(screen.pane("Waits"))
        sleep, queue = (
            sum(map(float, re.findall(rf"^ +([\d.]+) .* {reason}\b", text, re.M)))
            for reason in ("sleep", "run queue")
        )
        return sleep and 100 * sleep / (100 - queue)

    assert screen.measure(asleep, "the share of sleep") >= 90
    screen.wait_for(r"Counters by .*\n.* waits in")
    screen.press("F")
    screen.wait_for("Flame graph of waits(.*\n)+.*▏nap_long +▏nap_short")
    screen.press("n")
    screen.wait_for("no findings in this history")
    screen.press("F")
    select_nap(screen)
    screen.press(ENTER)
    screen.wait_for("all › naps: sleep in nap(.*\n)+.*Flame graph of waits(.*\n)+.*▏nap_long")
    screen.press(ESCAPE, "o")
    screen.wait_for("─ Symbols")


def test_data_addresses_are_named(ptop):
    arguments = "-e", "page-faults", "-c", 1, "--sort", "symbol_daddr", "--window", 60
    screen = ptop(*arguments, "--", workload("touch_data.c"), "arrays", quick=False)
    screen.wait_for("ENDED(.*\n)+.*variable(.*\n)+.*zeroed_array(.*\n)+.*filled_array")
    screen.press(*"vvv")
    screen.wait_for(r"─ Cache lines(.*\n)+.*level")


def test_a_narrow_screen_keeps_the_shares_of_lines_and_the_time_rewound_to(watch):
    screen = watch("hot_line.c", until=r"\d% .* work", columns=40, lines=12)
    screen.press(ENTER)
    screen.wait_for(r"share +source(.*\n)+ +\d+\.\d% ")
    screen.press("[")
    screen.wait_for(r"until \d\d:\d\d:\d\d .*REWIND")


def test_the_breadcrumb_drops_a_reason_on_leaving_the_waits(watch):
    need_bpf()
    screen = watch("naps.c", until="Symbols")
    screen.press("o")
    select_nap(screen)
    screen.press(ENTER)
    screen.wait_breadcrumb("all", "naps: sleep in nap")
    screen.press("o")
    screen.wait_breadcrumb("all", "naps")
    screen.press(ESCAPE, "o", *"pppp", TAB)
    screen.wait_for("─ Reasons")
    screen.wait_selected(" sleep ")
    screen.press(ENTER)
    screen.wait_breadcrumb("all", "sleep")
    screen.press("o")
    screen.wait_breadcrumb("all")


@pytest.mark.slow
def test_idle_threads_are_folded_and_a_wait_s_row_is_kept(watch):
    need_bpf()
    screen = watch("locks.c", "--off-cpu", "--window", 1, until="Waits")
    screen.wait_for(r"open_ledger +clerk +lock +close_ledger(.*\n)+ 4 threads did not wake")
    screen.press("I")
    screen.wait_for(r"await_work +spare +lock")
    screen.press("I", "K")
    screen.wait_until(
        lambda: "await_work" not in screen.text and screen.share("DSOs", "libc.so.6") > 50,
        "the blocked time in libc, and no idle thread",
    )
    screen.press("/", *"close_ledger", ENTER)
    screen.select("open_ledger")
    screen.press("c")
    screen.wait_for(r"all › clerk: lock, calls of open_ledger(.*\n)+ +100\.0% .* post_entries")
    screen.press("F")
    screen.wait_until(
        lambda: "▏open_ledger" in screen.text and "sleep" not in screen.text, "only those stacks"
    )


@pytest.mark.slow
def test_threads_in_a_deadlock_are_not_folded(watch):
    need_bpf()
    screen = watch("locks.c", "--off-cpu", "--window", 1, passing=["deadlock"], until="Waits")
    screen.wait_for(r" [2-9]\.?\d* s +open_ledger +clerk +lock(.*\n)+ 4 threads did not wake")
