"""A file of each released version of the .ptop format opens whole. Never make these files again.

version-1.ptop is ten seconds of a QEMU guest with two sockets, with stacks, waits and arguments.
It ran tests/workloads/inlined.c under a quota of 0.2 CPUs, and tests/workloads/python/shares.py.
"""

import pytest

from support.batch import reports, run, summary
from support.paths import ROOT

FILE = "-i", ROOT / "tests" / "fixtures" / "version-1.ptop"
CPU = *FILE, "-e", "cpu-clock"


def has_row(report, **values):
    return any(values.items() <= row.items() for row in report["rows"])


def test_every_interval_is_there_at_its_time():
    steps = reports(*CPU, "-d", 1, "-E", 1)
    assert [step["samples"] for step in steps] == [194, 216, 176, 195, 196]
    assert steps[-1]["time"] == 1798941494.93
    assert run(*CPU, "-b").stdout.startswith("ptop  db1  ")


def test_runtime_and_inlined_frames_keep_their_lines():
    report = summary(*CPU, "-s", "function,srcline,dso")
    assert len(report["rows"]) == 808
    place = {"function": "Cart.total", "srcline": "cart.py:5", "dso": "[python] shop"}
    assert has_row(report, **place, first_line=2, samples=172, weight=3510204036)
    assert has_row(report, function="inner", srcline="inlined.c:18", samples=38)


def test_stacks_are_whole():
    stacks = run(*CPU, "--format", "folded").stdout
    assert ";PyEval_EvalCode;<module>;main;checkout;Cart.total 4469387697\n" in stacks
    assert ";__libc_start_call_main;main;run;outer;inner 775510194\n" in stacks


def test_waits_keep_their_reasons_and_wakers():
    report = summary(*FILE, "-e", "off-cpu", "-s", "comm,reason,caller,waker")
    assert report["samples"] == 1131
    assert has_row(report, reason="throttled", caller="inner", samples=42, weight=1683102445)
    assert has_row(report, reason="sleep", caller="nap", waker="[timer]", samples=101)


def test_counters_and_a_metric_of_the_users_are_by_socket():
    first, second = summary(*CPU, "--per-socket")["counters"]
    assert (first["id"], first["events"]["context-switches"]) == ("S0", 3349)
    assert (second["cpus"], second["events"]["page-faults"]) == ("1", 2380)
    assert first["metrics"]["busy_ms"] == pytest.approx(7536.902736)


def test_signals_and_processes_are_there():
    report = summary(*CPU, "-s", "pid,cmdline,cgroup")
    assert report["system"]["memory_available"] == 802672640
    assert has_row(report, pid=126, cmdline="/srv/inlined 1000 nap", cgroup="/api.service")
    assert "in 97 of 98 periods" in report["findings"][0]["text"]
