"""Built-in and vendors' metrics, counted on the stand-ins for real PMUs."""

import json
from dataclasses import replace

import pytest
from pytest import approx

from pmu.drivers import ALDER_LAKE, GRAVITON_3, SAPPHIRE_RAPIDS, SKYLAKE, VIRTUAL, ZEN_4
from support.batch import run, summary
from support.noise import measured
from support.workloads import workload

SHARES = "retiring bad_speculation frontend_bound backend_bound".split()
WHOLE_CPUS = "-a", "-e", "dummy"  # counts, and no samples of other processes


def spin():
    return "--", workload("clock_loop.c"), 0.3


def polling(machine):
    """Every CPU counts all the time, so each row has counts however busy this machine is."""
    return replace(machine, polls_idle=True)


def shares(row):
    return [row["metrics"][f"topdown_{name}"] for name in SHARES]


def topdown(pmu, *arguments):
    return summary("-M", "topdown", *arguments, *spin(), **pmu.options)


@pytest.mark.parametrize(
    "target",
    [[*WHOLE_CPUS, "--per-socket"], pytest.param(["--no-bpf", "--global"], marks=pytest.mark.slow)],
)
def test_topdown_needs_no_file(stand_in, target):
    for row in topdown(stand_in(polling(SAPPHIRE_RAPIDS)), *target)["counters"]:
        assert measured(shares(row)) == approx([40, 10, 20, 30], abs=0.5)


def test_topdown_on_two_kinds_of_core(stand_in):
    big, little, *_ = topdown(stand_in(polling(ALDER_LAKE)), *WHOLE_CPUS, "--per-cpu")["counters"]
    assert measured(shares(big)) == approx([40, 10, 20, 30], abs=0.5)
    assert measured(shares(little)) == approx([20, 10, 30, 40], abs=0.5)


@pytest.mark.slow
def test_topdown_with_smt_before_ice_lake_is_for_whole_cores(stand_in):
    skylake = stand_in(polling(SKYLAKE))
    for row in topdown(skylake, *WHOLE_CPUS, "--per-core")["counters"]:
        assert measured(shares(row)) == approx([40, 10, 20, 30], abs=1)
    report = topdown(skylake, "--global")
    assert shares(report["counters"][0]) == [None] * 4
    assert any("for whole cores" in notice for notice in report["notices"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "machine", [SAPPHIRE_RAPIDS, SKYLAKE, VIRTUAL], ids=["mperf", "ref-cycles", "neither"]
)
def test_idle_cpus_that_spin_do_not_count_as_work(stand_in, machine):
    brief_work = "--", "sh", "-c", 'sleep 0.9; "$0" "$1"', *spin()[1:]
    asked = *WHOLE_CPUS, "--global", "-M", "tsc=#system_tsc_freq / 1e9"
    (row,) = summary(*asked, *brief_work, **stand_in(polling(machine)).options)["counters"]
    values = row["metrics"]
    if machine is not VIRTUAL:
        # The stand-in's cycles run at 3 GHz and its reference at 2, but the TSC is the real one.
        assert measured(values["ghz"]) == approx(1.5 * values["tsc"], rel=0.02)
    elif values["busy"] < 90:
        assert values["ghz"] is None
    assert values["ipc"] in ([None] if values["busy"] < 30 else [None, approx(2, rel=0.02)])


@pytest.mark.slow
@pytest.mark.parametrize("machine", [SAPPHIRE_RAPIDS, VIRTUAL], ids=["mperf", "neither"])
def test_a_target_has_its_ipc_even_so(stand_in, machine):
    options = stand_in(polling(machine)).options
    (row,) = summary("--no-bpf", "--global", *spin(), **options)["counters"]
    assert measured(row["metrics"]["ipc"]) == approx(2, rel=0.02)


@pytest.mark.parametrize(
    "machine, title, cache",
    [
        (ALDER_LAKE, "c-miss(LLC)", "last-level cache"),
        (ZEN_4, "c-miss(L2)", "level 2 cache"),
        (GRAVITON_3, "c-miss(L1d)", "level 1 data cache"),
    ],
    ids=["intel", "amd", "arm"],
)
def test_the_miss_rate_says_which_cache(stand_in, machine, title, cache):
    options = stand_in(machine).options
    assert title in run("-b", "--summary", "-M", "cache_miss_rate", "--", "true", **options).stdout
    lines = run("list", "cache-misses", "cache_miss_rate", **options).stdout.splitlines()
    assert sum(cache in line for line in lines) == 2


@pytest.mark.slow
def test_a_group_goes_on_without_what_cannot_work(stand_in, tmp_path):
    entries = [
        {"EventName": "JUMPS", "EventCode": "0xc2"},
        {"EventName": "FABRIC", "EventCode": "0x1", "Unit": "DFPMC"},
        {"MetricName": "jumpy", "MetricExpr": "JUMPS / instructions", "MetricGroup": "Mine"},
        {"MetricName": "far", "MetricExpr": "FABRIC / duration_time", "MetricGroup": "Mine"},
    ]
    (tmp_path / "mine.json").write_text(json.dumps(entries))
    asked = "--no-bpf", "--global", "--pmu-events", tmp_path, "-M", "Mine"
    report = summary(*asked, *spin(), **stand_in(ZEN_4).options)
    (row,) = report["counters"]
    assert measured(row["metrics"]["jumpy"]) == approx(1 / 6, rel=0.02)
    assert "far" not in row["metrics"]
    assert any("cannot work here: far;" in notice for notice in report["notices"])
