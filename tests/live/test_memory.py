"""Memory that grows: the finding, and the code that keeps it. See docs/memory.md."""

import shutil

import pytest

from support.batch import run, share
from support.conditions import need_bpf
from support.findings import Findings
from support.noise import measured
from support.paths import PTOP
from support.workloads import workload

MEGABYTE = 1 << 20


@pytest.mark.slow
def test_a_leak_is_found_and_charged_to_the_code_that_keeps_it_and_not_to_a_buffer(spawn, tmp_path):
    """The twin levels off. Each has a name of its own, so that each would get its own finding."""
    need_bpf()

    def start(name, *arguments):
        return spawn(shutil.copy(workload("leak.c"), tmp_path / name), *arguments).pid

    leaks = {how: start(how, how, 4, 100) for how in ["malloc", "dontneed", "huge", "heap", "trim"]}
    twin = start("twin", "heap", 8, 5)
    pids = ",".join(map(str, [twin, *leaks.values()]))
    with (tmp_path / "reports").open("w") as out:
        spawn(PTOP, "--json", "-e", "kept-memory", "-s", "pid,sym", "-p", pids, stdout=out)
    reports = Findings((tmp_path / "reports").read_text)

    finding = reports.first("memory_growth", pid=leaks["heap"])
    assert finding["impact"] is None and " left until " in finding["text"]
    rate = float(finding["text"].split(" grows by ")[1].split(" MB/s")[0])
    assert measured(rate) == pytest.approx(4, rel=0.3)
    assert not reports.ever("memory_growth", pid=twin)

    def kept(pid, symbol):
        return sum(
            share(report, "children_percent", pid=pid, symbol=symbol) * share(report, "weight")
            for report in reports.all()
        ) / (100 * MEGABYTE)

    reports.until(
        lambda _: all(kept(pid, "main") > 16 for pid in leaks.values()), "16 MB of each", 60
    )
    for how, pid in leaks.items():
        assert measured(kept(pid, "remember") / kept(pid, "main"), how) > 0.7


def test_kept_memory_is_refused_where_it_would_be_plain_page_faults():
    refusal = run("-e", "kept-memory", "--no-bpf", "--", "true", status=1).stderr
    assert "cannot sample 'kept-memory'" in refusal
    assert "not counted" in run("--counters", "kept-memory", status=2).stderr
