"""The Processes pane, and the way from growing memory to its code."""

import getpass
import re

import pytest

from support.conditions import need_bpf
from support.terminal import ENTER, ESCAPE
from support.workloads import workload

TITLE = "retitle: postgres bench 127.0.0.1(40122) idle in transaction"


def test_a_process_has_its_user_memory_and_state_and_saves_leave_out_its_arguments(
    ptop, spawn, tmp_path
):
    busy = spawn(workload("retitle.c"), TITLE, 20)
    large = spawn(workload("retitle.c"), "retitle: asleep", 60, "idle")
    screen = ptop("-p", f"{busy.pid},{large.pid}", "-s", "pid", cwd=tmp_path, signals=True)
    user = re.escape(getpass.getuser()[:7])
    screen.wait_for(rf"{busy.pid} +{user}\S* +R +2\d MB .*reti.*idle in transaction")
    screen.press("/", *"asleep")
    screen.wait_for(rf"{large.pid} +{user}\S* +S +6\d MB .*retitle: asleep")
    screen.press(ENTER, "P", "1")
    screen.wait_until(lambda: len(list(tmp_path.glob("ptop-*"))) == 2, "two files")
    assert not [path for path in tmp_path.glob("ptop-*") if "bench" in path.read_text()]


def test_short_lived_processes_are_summed_and_enter_lists_them(ptop):
    loop = "while :; do awk 'BEGIN { while (i++ < 99999); }'; done"
    screen = ptop("-s", "pid", "--", "sh", "-c", loop)
    screen.wait_for(r"awk ×\d+")
    screen.press("/", *"awk ×", ENTER, ENTER)
    screen.wait_until(
        lambda: "short-lived awk" in screen.breadcrumb
        and len(re.findall(r"% .* \d+ .* awk", screen.text)) > 1
        and "×" not in screen.text,
        "a row for each",
    )


@pytest.mark.slow
def test_enter_on_growth_shows_the_code_or_else_the_processes_by_memory(ptop, spawn):
    need_bpf()
    pid = spawn(workload("leak.c"), "heap", 8, 100).pid
    screen, plain = (
        ptop("-p", pid, *flags, quick=False, signals=True) for flags in ([], ["--no-bpf"])
    )
    for each in screen, plain:
        each.press("x")
    for each in screen, plain:
        each.wait_until(lambda: "grows by" in each.text, "the finding", 60)
        each.select("grows by")
        each.press(ENTER)
    plain.wait_for("memory▼")
    screen.wait_until(
        lambda: re.search("memory that stays(.*\n)+.*remember", screen.text)
        and "scratch" not in screen.text,
        "the code that leaks",
        60,
    )
    screen.press(ESCAPE)
    screen.wait_for("bytes/s")
    screen.press(ESCAPE)
    screen.wait_gone("kept-memory")
