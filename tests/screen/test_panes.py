"""The three panes: one scope, drilling, sorting, filtering and the mouse."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from pytest import approx

from screen.driver import Panes
from support.noise import measured
from support.paths import PTOP
from support.terminal import (
    BACK_TAB,
    BACKSPACE,
    DOWN,
    END,
    ENTER,
    ESCAPE,
    HOME,
    LEFT,
    PAGE_DOWN,
    TAB,
    UP,
)
from support.workloads import workload

# libc.so.6, or libc-2.31.so before glibc 2.34.
LIBC = re.search(r"/(libc[.-].*)", Path("/proc/self/maps").read_text())[1]


def names(screen, title="Symbols"):
    """The rows' first words after their figures and trends."""
    rows = (re.match(r"\s*[\d.]+%[\d. ]+[▁-█][▁-█ ]* (\S+)", line) for line in screen.pane(title))
    return [row[1] for row in rows if row]


def test_the_first_screen_says_what_it_measures(watch):
    screen = watch("split.c", until="hot_b")
    screen.assert_share("Symbols", "hot_a", 70, within=5)
    assert re.search(
        r"ptop .*(cpu-clock|cycles) 1999 Hz  last 5 s .* [\d:]{8}  LIVE", screen.lines[0]
    )
    assert screen.breadcrumb == "all"
    assert screen.pane("Symbols")[0].split() == ["share▼", "CPU%", "trend", "symbol", "DSO"]
    assert screen.row("DSOs", "split")[-2:] == ["hot_a", "symtab"]
    assert "hot_a" in screen.selection
    assert re.search(r"^ hot_a  /.*split", screen.text, re.M)
    keys = " Enter drill  m group  p procs  F flame  o waits  x why  / find  ? help  q quit"
    assert screen.lines[-1] == keys


def test_a_dso_narrows_every_pane_and_escape_restores_the_selection(mixed):
    mixed.press(TAB)
    mixed.select(LIBC)
    mixed.press(ENTER)
    mixed.wait_breadcrumb("all", LIBC)
    assert mixed.share("DSOs", LIBC) == 100
    assert "memfrob" in names(mixed) and "own_work" not in mixed.text
    mixed.press(ESCAPE)
    mixed.wait_breadcrumb("all")
    assert LIBC in mixed.selection and "own_work" in names(mixed)


def test_processes_threads_and_cpus_narrow_in_any_order(mixed):
    process = f"mixed {mixed.target.pid}"
    mixed.press("p", TAB, ENTER)
    mixed.wait_breadcrumb("all", process)
    mixed.press("p", TAB)
    mixed.select("helper")
    mixed.press(ENTER)
    thread = mixed.wait_for(r"› (helper-\d+)")[1]
    assert "memfrob" in names(mixed) and "own_work" not in mixed.text
    mixed.press("S")
    socket = mixed.wait_for(r"› (S\d+)")[1]
    mixed.select("memfrob")
    mixed.press("d")
    mixed.wait_breadcrumb("all", process, thread, socket, LIBC)
    mixed.press(*[BACKSPACE] * 4)
    mixed.wait_breadcrumb("all")
    assert process.split()[1] in mixed.selection
    mixed.press(BACK_TAB, HOME, "t")
    mixed.wait_breadcrumb("all", f"mixed-{mixed.target.pid}")
    mixed.press("p", "p")
    mixed.wait_for("─ Cgroups")


def test_rows_of_other_keys_narrow_too(watch):
    screen = watch("mixed.c", "--sort", "comm", until=r"command(.*\n)+.* helper +\w")
    screen.freeze()
    screen.select("helper")
    screen.press(ENTER, "v")
    screen.wait_for("all › helper(.*\n)+─ Symbols(.*\n)+.*memfrob")
    assert "own_work" not in screen.text


def test_counters_regroup_and_narrow(watch):
    screen = watch("split.c", "--global", until="Counters by global", columns=100, lines=40)
    for name in "node socket die cluster cache core CPU thread".split():
        screen.press("m")
        screen.wait_for(f"─ Counters by {name} ")
    screen.wait_for(rf"^ split-{screen.target.pid} .*\d+% .*hot_a")
    screen.press("M", BACK_TAB, "s")
    screen.wait_for(r"Counters by CPU(.*\n)+.*busy▼")
    screen.freeze()
    screen.press(ENTER)
    cpu = screen.wait_for(r"all › (CPU\d+)")[1]
    assert [line.split()[0] for line in screen.pane("Counters")[1:]] == [cpu]
    assert "hot_a" in names(screen)


def test_every_column_sorts_and_the_selection_follows_its_row(mixed):
    mixed.press("K")
    mixed.wait_for("kernel hidden")
    mixed.select("own_rest")
    by_share = names(mixed)
    mixed.press("r")
    mixed.wait_for("share▲")
    assert names(mixed) == by_share[::-1] and "own_rest" in mixed.selection
    for key, heading in ("s", "CPU%▼"), (">", "symbol▲"), ("s", "DSO▲"), ("<", "symbol▲"):
        mixed.press(key)
        mixed.wait_for(heading)
        assert "own_rest" in mixed.selection
    ours = [name for name in names(mixed) if name in ("own_work", "own_rest", "memfrob")]
    assert ours == ["memfrob", "own_rest", "own_work"]


def test_kernel_and_user_code_can_be_hidden(mixed):
    mixed.press("K")
    mixed.wait_gone(r"\[kernel\]")
    mixed.press("U")
    mixed.wait_for("both hidden")
    mixed.press("K")
    mixed.wait_until(
        lambda: sum(mixed.share("DSOs", name) for name in ("[kernel]", "[bpf]")) > 99.8,
        "only the kernel",
    )


def test_the_filter_narrows_as_one_types_and_finds_names_with_no_samples(mixed):
    mixed.press("/", *"OWN_")
    mixed.wait_until(lambda: names(mixed) == ["own_work", "own_rest"], "two rows")
    mixed.press("r", ENTER)
    mixed.wait_until(lambda: names(mixed) == ["own_rest"], "one row")
    mixed.press(ESCAPE)
    mixed.wait_for("memfrob +libc")
    mixed.press("/", *"never_called")
    mixed.wait_for("no samples +never_called +mixed")
    mixed.press(ENTER, ENTER)
    mixed.wait_for(r"void never_called\(void\)")


def test_long_lists_scroll_and_sum_up_the_rest(watch):
    screen = watch("mixed.c", until=r"\b\d\d+ more")
    screen.freeze()
    shares = [float(line.split("%")[0]) for line in screen.pane("Symbols")[1:]]
    assert measured(sum(shares)) == approx(100, abs=0.5)
    first = screen.selection
    screen.press(END)
    screen.wait_gone(r"\d+ more")
    screen.press(HOME, PAGE_DOWN, "k", "j", UP, DOWN)
    screen.wait_for(r"\d+ more")
    assert screen.selection != first


def test_the_mouse_selects_sorts_and_drills(mixed):
    def place(pattern):
        return next(
            (m.start(), y) for y, line in enumerate(mixed.lines) if (m := re.search(pattern, line))
        )

    mixed.click(*place("own_rest +mixed"))
    mixed.wait_selected("own_rest")
    for mark in "▲▼":
        mixed.click(*place(r"symbol\b.* DSO"))
        mixed.wait_for(f"symbol{mark}")
    libc = place(rf"{LIBC} +memfrob")
    mixed.click(*libc)
    mixed.click(*libc)
    mixed.wait_breadcrumb("all", LIBC)


def test_a_wide_screen_has_dsos_and_processes_beside_the_symbols(watch):
    screen = watch("split.c", until="hot_b", columns=200, lines=60)
    assert re.search("─ Counters by .*─ Processes ", screen.text)
    assert next(line for line in screen.lines if "─ DSOs" in line).index("─ DSOs") > 100


def test_the_help_names_every_key(watch):
    screen = watch("split.c", until="hot_a", columns=120, lines=60)
    screen.press("?")
    screen.wait_for("─ Keys")
    keys = "Tab Shift-Tab j k PgUp PgDn Home End Enter Esc Backspace m M s > < r d t S p / K U e"
    assert set(f"{keys} + - f z w [ ] b x a c F o P ! ? h F1 q F10".split()) <= set(
        screen.text.split()
    )
    screen.press("!")
    screen.wait_breadcrumb("all", "notices")
    screen.press(ESCAPE)
    screen.wait_for("─ Symbols")


def test_events_metrics_and_the_rate_change_while_running(watch):
    screen = watch("split.c", until="hot_a", columns=120, lines=30)
    screen.press("-")
    screen.wait_for(" 999 Hz")
    screen.press("+", "+")
    screen.wait_for("3999 Hz")
    screen.press("e", "/", *"twice=2*busy_time/busy_time", ENTER, " ")
    screen.wait_for("Added to the counters")
    screen.press("/", *"nonsense", ENTER, ENTER)
    screen.wait_for("'nonsense': unknown")
    screen.press("/", *"task-clock", ENTER, ENTER, "e")
    screen.wait_for(r"task-clock 3999 Hz(.*\n)+.* twice (.*\n)+.* 2\.00 ")
    screen.assert_share("Symbols", "hot_a", 70)
    screen.press("E")
    screen.wait_for("(cpu-clock|cycles) 3999 Hz")


def test_each_event_shows_and_steps_its_own_rate(watch):
    events = "-e", "cpu-clock,page-faults,task-clock/freq=99/", "-d", 0.2
    screen = watch("split.c", *events, quick=False, until="hot_a", columns=120)
    default = screen.wait_for(r"cpu-clock \d+ Hz")[0]
    screen.press("E")
    screen.wait_for("page-faults every 1 ")
    screen.press("-")
    screen.wait_for("page-faults every 2 ")
    screen.press("E")
    screen.wait_for("task-clock/freq=99/ 99 Hz")
    screen.press("E")
    screen.wait_for(default)


def test_saving_writes_the_scope_and_never_overwrites(watch, tmp_path):
    screen = watch("mixed.c", until="memfrob", cwd=tmp_path)
    screen.freeze()
    screen.select("memfrob")
    screen.press("d", "P", "P", "1")
    screen.wait_for(r"Saved ptop-.*\.json")
    texts = [path.read_text() for path in tmp_path.glob("*.txt")]
    assert len(texts) == 2 and all("memfrob" in text and "own_work" not in text for text in texts)
    (saved,) = tmp_path.glob("*.json")
    assert {row["dso"] for row in json.loads(saved.read_text())["rows"]} == {LIBC}


def test_without_perf_events_the_counters_and_the_remedy_show(spawn):
    refusing, target = workload("no_perf.c"), spawn(workload("split.c"))
    batch = subprocess.run([refusing, PTOP, "-b", "-p", str(target.pid)], capture_output=True)
    remedy = batch.stderr.decode().partition(": ")[2].strip()
    assert "refused" in remedy
    with Panes([refusing, PTOP, "--no-signals", "-d", 0.2, "-p", target.pid]) as screen:
        screen.wait_for(r"not sampling(.*\n)+.* busy(.*\n)+.* \d+% ")
        assert remedy in " ".join(" ".join(screen.pane("Symbols")).split())


def two_versions(spawn, path):
    """Runs two builds from one path, and gives their pids for -p."""
    pids = []
    for flags in (), ("-O1",):
        path.unlink(missing_ok=True)
        pids.append(spawn(shutil.copy(workload("split.c", *flags), path)).pid)
    return f"{pids[0]},{pids[1]}"


def test_two_versions_of_one_file_are_told_apart(ptop, spawn, tmp_path):
    screen = ptop("-p", two_versions(spawn, tmp_path / "a-program-with-a-very-long-name"), lines=30)
    screen.wait_until(
        lambda: len(set(re.findall(r"… \(\w+\)$", screen.text, re.M))) == 2, "two marks"
    )


def test_a_long_name_keeps_its_own_part_and_is_whole_on_the_detail_line(ptop, spawn, tmp_path):
    mangled = (
        "_ZN4shop4CartISt6vectorISt4pairIidESaIS3_EEE5totalERKSt3mapIilSt4lessIiESaIS2_IKilEEE"
    )
    subprocess.run(
        ["objcopy", f"--redefine-sym=hot_a={mangled}", workload("split.c"), tmp_path / "shop"],
        check=True,
    )
    whole = subprocess.check_output(["c++filt", mangled], text=True)
    screen = ptop("-p", spawn(tmp_path / "shop").pid)
    screen.wait_for("shop::Cart<…>::total.* shop$")
    screen.wait_until(lambda: "".join(whole.split()) in "".join(screen.text.split()), "its name")


def test_a_key_asks_debuginfod_and_says_what_came_of_it(ptop, spawn, tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "bare", workload("split.c")], check=True)
    screen = ptop("-p", spawn(tmp_path / "bare").pid, env={"DEBUGINFOD_URLS": None})
    screen.wait_for(r"\d% .* bare +fn@0x\w+ +stripped(.*\n)+ ! bare has no symbols")
    screen.press("D")
    screen.wait_for("! debuginfod has no server to ask")


def test_a_very_long_name_leaves_the_panes_their_room_until_it_is_chosen(ptop, spawn, tmp_path):
    folder = tmp_path / ("deep" * 20)
    folder.mkdir()
    types = [f"Argument{letter * 20}" for letter in "abcdefgh"]
    mangled = "_ZN4shop5totalE" + "".join(f"{len(name)}{name}" for name in types)
    renaming = f"--redefine-sym=hot_a={mangled}"
    subprocess.run(["objcopy", renaming, workload("split.c"), folder / "shop"], check=True)
    target = spawn(folder / "shop")
    screen = ptop("-p", target.pid)
    screen.wait_for(rf"^ shop::total  …\w+/shop  in shop {target.pid} \(100%\)$")
    screen.press("/", *"shop::", ENTER, DOWN)
    screen.wait_until(lambda: all(name in screen.text for name in types), "the whole name")


def test_a_notice_is_not_repeated_under_the_list_of_notices(ptop, spawn, tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "bare", workload("split.c")], check=True)
    screen = ptop("-p", spawn(tmp_path / "bare").pid)
    screen.wait_for("! bare has no symbols")
    screen.press("v")
    screen.wait_for(r"─ Source lines(.*\n)+.* \?\?:0 +fn@0x")
    screen.press("!")
    screen.wait_for("─ Notices")
    screen.wait_until(lambda: screen.text.count("bare has no symbols") == 1, "one notice")


def test_the_filters_of_the_flags_are_named(watch):
    screen = watch("split.c", "--symbols", "hot_b,main", "--comms", "split", until=r"% .* hot_b")
    assert "--comms split  --symbols hot_b +1" in screen.lines[1]
    screen.wait_for("only share and hottest follow the scope")


def test_a_limit_keeps_the_heaviest_rows_in_any_order(watch):
    screen = watch("mixed.c", "-E", 2, "-K", until=r"─ Symbols(.*\n){4}.* \d+ more")
    screen.wait_gone("loading")
    screen.freeze()
    heaviest = names(screen)
    screen.press("r")
    screen.wait_for("share▲")
    assert names(screen) == heaviest[::-1]
    screen.press("s", "s", "r")
    screen.wait_for("symbol▼")
    assert names(screen) == sorted(heaviest, reverse=True)
    assert abs(sum(float(row.split("%")[0]) for row in screen.pane("Symbols")[1:4]) - 100) < 0.2


def test_a_short_name_outlasts_its_mark(ptop, spawn, tmp_path):
    screen = ptop("-p", two_versions(spawn, tmp_path / "srv"), columns=48)
    screen.wait_for(r"hot_a +srv \(\w+…$")


def test_a_key_that_does_nothing_here_says_where_it_works(watch):
    screen = watch("split.c", until="hot_a")
    for keys, words in (
        ("H", "H works in an annotation"),
        ([LEFT], "Left and right work in a heat map"),
        ("Fp", "p works in the three panes"),
        ("s", "Sorting works in the three panes"),
        ("?d", "works on a row of samples"),
        ("/", "/ works in lists"),
        ("y", "y does nothing"),
    ):
        screen.press(*keys)
        screen.wait_for(words)
