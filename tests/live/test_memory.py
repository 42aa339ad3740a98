"""Memory that grows: the finding, and the code that keeps it. See docs/memory.md."""

import pytest

from support.batch import run, share
from support.conditions import need_bpf
from support.findings import Findings
from support.noise import measured
from support.paths import PTOP
from support.workloads import workload

MEGABYTE = 1 << 20


def follow(spawn, path, *arguments):
    with path.open("w") as out:
        spawn(PTOP, "--json", *arguments, stdout=out)
    return Findings(path.read_text)


@pytest.mark.slow
def test_a_leak_is_found_and_a_twin_that_levels_off_is_not(spawn, tmp_path):
    leak = spawn(workload("leak.c"), "malloc", 8, 100)
    twin = spawn(workload("leak.c"), "malloc", 8, 5)
    reports = follow(spawn, tmp_path / "reports", "-p", f"{leak.pid},{twin.pid}")
    finding = reports.first("memory_growth", pid=leak.pid)
    assert finding["impact"] is None and " left until " in finding["text"]
    rate = float(finding["text"].split(" grows by ")[1].split(" MB/s")[0])
    assert measured(rate) == pytest.approx(8, rel=0.3)
    assert not reports.ever("memory_growth", pid=twin.pid)


@pytest.mark.slow
def test_kept_memory_goes_to_the_code_that_keeps_it_and_not_to_a_buffer(spawn, tmp_path):
    need_bpf()
    ways = ["malloc", "dontneed", "huge", "heap", "trim"]
    leaks = {how: spawn(workload("leak.c"), how, 4, 60).pid for how in ways}
    pids = ",".join(map(str, leaks.values()))
    reports = follow(spawn, tmp_path / "reports", "-e", "kept-memory", "-s", "pid,sym", "-p", pids)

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
