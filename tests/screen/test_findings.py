"""The system's line, the worst finding, and the way from a finding to its explanation."""

import json
import re

import pytest

from support.conditions import need_bpf, wait_for
from support.limits import with_quota
from support.terminal import ENTER, ESCAPE
from support.workloads import workload

pytestmark = pytest.mark.slow


@pytest.fixture
def throttled(spawn):
    """A process that wants a CPU and may have a twentieth. Its name holds a control code."""
    with with_quota(0.05) as cgroup:
        process = spawn(*cgroup.launcher, workload("trouble.c"), "spin", "api\x1b[2J", 1)
        wait_for(lambda: cgroup.members("cgroup.procs"), "the process to join")
        process.cgroup = cgroup
        process.sentence = f"{cgroup.folder.name} is throttled"
        yield process


def test_a_quota_shows_and_leads_to_the_code(ptop, throttled, tmp_path):
    screen = ptop("-p", throttled.pid, signals=True, cwd=tmp_path)
    screen.wait_for(r"\A.*\n all .* mem [\d.]+/[\d.]+ [MGT].*\n ▲ .* x: (why|\d+ more)\n─ Counters")
    screen.press("F", "x")
    screen.select(throttled.sentence)
    screen.wait_for("Raise the quota(.*\n)+.*only while waits are")
    screen.wait_until(lambda: r"api\x1b[2J" in screen.text, "the name as text")
    screen.press(ENTER)
    screen.wait_breadcrumb("…", "why", throttled.cgroup.folder.name)
    screen.wait_until(
        lambda: screen.row("Symbols", "render") and screen.row("Processes", str(throttled.pid)),
        "its code and its process",
    )
    screen.press("P", "1")
    screen.wait_for(r"Saved ptop-\S+\.json")
    assert json.loads(next(tmp_path.glob("*.json")).read_text())["system"]["memory_total"] > 0
    screen.press(ESCAPE)
    screen.wait_selected(throttled.sentence)
    screen.press("x")
    screen.wait_breadcrumb("all", "flame graph")


def test_a_finding_that_has_ended_says_so_and_the_past_still_has_it(ptop, throttled):
    plain = {"LC_ALL": "C", "NO_COLOR": "1"}
    screen = ptop("-p", throttled.pid, "--window", 1, signals=True, env=plain)
    screen.press("x")
    screen.wait_for(rf"^ \* {throttled.sentence}")
    screen.watch(3)
    for name, unlimited in ("cpu.cfs_quota_us", "-1"), ("cpu.max", "max"):
        if (setting := throttled.cgroup.folder / name).exists():
            setting.write_text(unlimited)
    screen.wait_for(rf"^ \* ended: {throttled.sentence}")

    def is_back():
        screen.press("[")
        return re.search(rf"REWIND(.*\n)+ \* {throttled.sentence}", screen.text)

    screen.wait_until(is_back, "the time of the finding")
    assert screen.output.isascii()


def test_a_queue_for_a_lock_leads_to_its_waits(ptop, spawn):
    need_bpf()
    screen = ptop("-p", spawn(workload("locks.c"), "mutex").pid, signals=True)
    screen.press("o", "x")
    screen.select("threads wait for a lock")
    screen.press(ENTER)

    def has_only_the_lock():
        row = screen.row("Waits", "open_ledger")
        return row[-2:] == ["lock", "close_ledger"] and not screen.row("Waits", "sleep")

    screen.wait_until(has_only_the_lock, "the waits for the lock")


def test_with_no_signals_the_list_says_so(watch):
    screen = watch("split.c", until="hot_a")
    screen.press("x")
    screen.wait_for("No findings: the system's signals are not being read")
