"""Flame graphs as SVG files."""

import collections
import random
import re

import pytest

from support import perf_data
from support.batch import run
from support.conditions import need_bpf
from support.perf_data import SECOND, Event, file_form
from support.svg import WIDTH, Picture
from support.workloads import workload

STACKS = Event(fields=perf_data.USUAL | perf_data.CALLCHAIN)


@pytest.fixture
def recording(tmp_path):
    def write(records, events=(STACKS,)):
        (tmp_path / "data").write_bytes(file_form(list(events), records))
        return tmp_path / "data"

    return write


def with_stacks(stacks):
    """Each is a weight and offsets into one file, the outermost first."""
    records = [STACKS.comm("app"), STACKS.map("/none/app", size=1 << 30)]
    for time, (weight, stack) in enumerate(stacks, SECOND):
        leaf, *callers = (0x1000 + offset for offset in reversed(stack))
        records.append(STACKS.sample(time, leaf, period=weight, callers=[a + 1 for a in callers]))
    return records


def draw(*arguments):
    return Picture(run("--format", "svg", *arguments).stdout)


def test_widths_are_those_of_the_folded_stacks(recording):
    dice = random.Random(1)
    stacks = [
        (dice.randrange(1, 10**6), dice.choices([16, 32, 48], [6, 2, 1], k=dice.randrange(1, 9)))
        for _ in range(2000)
    ]
    data, totals = recording(with_stacks(stacks)), collections.Counter()
    for line in run("-i", data, "--format", "folded").stdout.splitlines():
        stack, weight = line.replace(" [app]", "").rsplit(" ", 1)
        frames = tuple(stack.split(";"))
        for depth in range(len(frames) + 1):
            totals[frames[:depth]] += int(weight)
    widths = {path: WIDTH * weight / totals[()] for path, weight in totals.items()}
    boxes = draw("-i", data).boxes
    assert {path for path, width in widths.items() if width >= 1} <= set(boxes) < set(widths)
    for path, box in boxes.items():
        assert box.width == pytest.approx(widths[path], abs=0.01)


def test_a_tooltip_and_the_heading_give_the_figures(recording):
    data = recording(with_stacks([(3 * SECOND // 2, [16, 32]), (SECOND // 2, [16])]))
    picture = draw("-i", data, "--comms", "app", "-K")
    name, dso, share, weight = picture.widest("0x10").tooltip
    assert (name, dso, share) == ("0x10", "app", "100.00%, self 25.00%")
    assert re.fullmatch(r"2 s on a CPU, .* CPU%, 2 samples", weight)
    assert f"Flame graph of {data}" in picture.notes
    assert "only the command app, without the kernel" in picture.notes
    assert "cpu-clock: 2 samples, 0 lost, 2 s on a CPU" in picture.notes
    assert "native" in picture.notes and picture.widest("0x10").hue == "warm"


ODD_NAMES = {
    b"<script>&amp;": "<script>&amp;",
    b"]]>--><?": "]]>--><?",
    b"a\nb\x01\x7f": r"a\x0ab\x01\x7f",
    b"\xff\xed\xa0\x80\xc0": r"\xff\xed\xa0\x80\xc0",
    "\ufffe\uffff".encode(): r"\xef\xbf\xbe\xef\xbf\xbf",
    "\u202eabc".encode(): r"\xe2\x80\xaeabc",
    "漢字😀é".encode(): "漢字😀é",
    b" \"'  ": " \"'  ",
}


def test_any_name_stays_text(recording):
    records = []
    for pid, name in enumerate(ODD_NAMES, 10):
        records += [STACKS.comm(name, pid), STACKS.map(b"/none/" + name, pid=pid)]
        records.append(STACKS.sample(pid, pid=pid))
    data = recording(records)
    boxes = draw("-i", data).boxes
    assert {path[0]: box.tooltip[1] for path, box in boxes.items() if len(path) == 3} == {
        name: name for name in ODD_NAMES.values()
    }
    assert boxes["漢字😀é",].label == "漢字😀é"
    assert "]]><a>&\\xef\\xbf\\xbe" in draw("-i", data, "--comms", "]]><a>&\ufffe").notes


def test_wide_characters_keep_inside_their_box(recording):
    records = [STACKS.comm("漢字漢字漢", 1), STACKS.sample(1, pid=1, period=5)]
    records += [STACKS.comm("rest", 2), STACKS.sample(2, pid=2, period=95)]
    assert draw("-i", recording(records)).boxes["漢字漢字漢",].label == "漢字…"


def test_each_event_has_its_graph_and_its_unit(recording):
    events = Event(), Event("faults", 2, config=2), Event("offcpu-time", 4, config=10)
    data = recording([event.sample(event.id, period=3000) for event in events], events)
    picture = draw("-i", data, "-e", ",".join(event.name for event in events))
    weights = [graph[()].tooltip[-1].split(",")[0] for graph in picture.graphs]
    assert weights == ["3.0 us on a CPU", "3.0k faults", "3.0 us of waiting"]
    assert picture.notes.count("with no call stacks") == 3


def test_an_empty_profile_says_so(recording):
    picture = draw("-i", recording(with_stacks([(1, [16])])), "--comms", "none")
    assert not picture.graphs and "nothing to draw" in picture.notes


def test_deep_recursion_is_folded_and_keeps_its_leaves(recording):
    data = recording(with_stacks([(3, [16] * 1000 + [32]), (1, [16] * 1000 + [48])]))
    picture = draw("-i", data)
    assert picture.height < 1500
    assert (picture.widest("0x20").width, picture.widest("0x30").width) == (885, 295)
    path = picture.widest("0x20").path
    folded = sum(int(name.split()[0]) for name in path if name.endswith("frames folded"))
    assert folded + path.count("0x10") == 1000
    assert picture.boxes[path[:3]].label.endswith(" frames folded: 0x10")


def test_a_huge_profile_makes_a_small_file(recording):
    stacks = [(1, [16 * (tower + 1)] * 40) for tower in range(1500)]
    text = run("-i", recording(with_stacks([*stacks, (100, [8])])), "--format", "svg").stdout
    picture = Picture(text)
    assert len(text) < 4.3e6 and "are left out" in picture.notes
    assert picture.widest("0x8").width == WIDTH / 16


@pytest.mark.slow
def test_a_live_run_has_stacks_and_inlined_frames_without_being_asked(tmp_path):
    run("-F", 2000, "-o", tmp_path / "out.svg", "--", workload("inlined.c"), 0.3)
    picture = Picture((tmp_path / "out.svg").read_bytes())
    inner = picture.widest("inner")
    assert inner.path[-4:] == ("main", "run", "outer", "inner")
    assert inner.italic and not picture.widest("run").italic
    assert re.search(r"\n\d{4}-\d\d-\d\d [\d:]{8} to .*[\d:]{8} [-+]\d{4}, ", picture.notes)


@pytest.mark.slow
def test_waits_are_drawn_down_into_the_kernel():
    need_bpf()
    picture = draw("--off-cpu", "--", "sleep", 0.2)
    nap = picture.widest("hrtimer_nanosleep")
    assert nap.hue == "blue" and "of waiting" in nap.tooltip[-1] and "kernel" in picture.notes
