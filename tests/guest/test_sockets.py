"""Counters on 2 sockets of 2 dies of 2 cores of 2 threads, in 2 nodes."""

import json
import re

import pytest
from pytest import approx

from guest.machine import X86Guest, quote
from guest.tmux import on_screen
from support.counters import by_comm, rows, total
from support.noise import measured, shared_run

LOADED_CPU = 13
PAGES, SPIN = 2000, 0.2
# The CPUs of the row that holds the loaded one, and how many rows there are.
MODES = {
    "global": ("0-15", 1),
    "per-node": ("8-15", 2),
    "per-socket": ("8-15", 2),
    "per-die": ("12-15", 4),
    "per-cluster": ("12-13", 8),
    "per-cache": ("12-15", 4),
    "per-core": ("12-13", 8),
    "per-cpu": ("13", 16),
}
# One thread emulates all 16 CPUs, so each sampling interrupt is dear.
GENTLY = "-F", 20
NO_SYMBOLS = *GENTLY, "-s", "cpu"


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def guest(request):
    with X86Guest(request.param, sockets=2, dies=2, cores=2, threads=2, nodes=2) as machine:
        yield machine


@shared_run
def watch_load(guest, mode):
    """The whole system, while one CPU takes a known number of faults and then spins."""
    faults = quote(guest.workload("known_faults.c"), PAGES, "threads")
    script = f"{faults}; {quote(guest.workload('split.c'), SPIN)}"
    command = "taskset", "-c", LOADED_CPU, "sh", "-c", script
    return guest.summary(f"--{mode}", *NO_SYMBOLS, "-M", "spent=busy_time", "-a", "--", *command)


@pytest.mark.parametrize("mode", MODES)
def test_a_pinned_load_is_in_its_own_row(guest, mode):
    cpus, row_count = MODES[mode]
    report = watch_load(guest, mode)
    assert len(rows(report)) == row_count
    faulting = [row for row in report["counters"] if row["events"]["page-faults"] >= 6 * PAGES]
    assert [row["cpus"] for row in faulting] == [cpus]
    assert measured(faulting[0]["metrics"]["spent"]) >= SPIN


def test_sums_agree_across_modes(guest):
    command = "--", guest.workload("known_faults.c"), PAGES, "children"
    sums = [total(watch_load(guest, mode), "page-faults") for mode in MODES]
    assert measured(min(sums)) == approx(max(sums), rel=0.1)
    by_thread = total(guest.summary("--per-thread", *NO_SYMBOLS, *command), "page-faults")
    by_core = total(guest.summary("--per-core", *NO_SYMBOLS, *command), "page-faults")
    assert measured(by_thread) == approx(by_core, rel=0.01)


def test_the_whole_system_by_thread(guest):
    faults = by_comm(watch_load(guest, "per-thread"), "page-faults")
    for number in 1, 2, 3:
        assert measured(faults[f"worker{number}"]) == approx(number * PAGES, rel=0.01)


def test_narrowing_to_a_row_shows_only_its_symbols(guest):
    load = guest.start("taskset", "-c", LOADED_CPU, guest.workload("split.c"))
    try:
        with on_screen(guest, "-K", *GENTLY, lines=24) as screen_after:
            whole = screen_after("", "by socket", "hot_a")
            assert re.findall(r"^ (S\d) .* hot_[ab]$", whole, re.MULTILINE) == ["S1"]
            assert "hot_a" not in screen_after("BTab Home Enter", "all › S0")
            screen_after("BSpace End Enter", "all › S1", "hot_a")
    finally:
        guest.run(f"kill {load}")


def made_up_pmus(guest, files, *arguments):
    """A run under made-up PMUs. Theirs is the software type, so the kernel does count."""
    for name, text in files.items():
        path = guest.share / "pmus" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    mount = "mount --bind /share/pmus /sys/bus/event_source/devices"
    # Emulated CPUs take turns, so one reading of all 16 can spread over some tenths of a second.
    ptop = quote(*guest.profiler, "--json", "--summary", *NO_SYMBOLS, "-d", 3, "-n", 1, *arguments)
    return json.loads(guest.run(quote("unshare", "-m", "sh", "-ec", f"{mount}; {ptop}")).stdout)


def clock_pmu(name, event, **files):
    """A PMU whose event counts nanoseconds."""
    files = {"type": 1, "format/event": "config:0-7", f"events/{event}": "event=0", **files}
    return {f"{name}/{file}": text for file, text in files.items()}


def test_uncore_counts_once_a_socket_and_hybrid_once_a_cpu(guest):
    energy = {"events/energy-pkg.scale": "2.3283064365386962890625e-10"}
    files = {
        **clock_pmu("power", "energy-pkg", cpumask="0,8", **energy),
        **clock_pmu("uncore_imc_0", "reads", cpumask="0,8"),
        **clock_pmu("uncore_imc_1", "reads", cpumask="0,8"),
        **clock_pmu("cpu_core", "ticks", cpus="0-3"),
        **clock_pmu("cpu_atom", "ticks", cpus="4-15"),
    }
    events = "duration_time,uncore_imc/reads/,ticks,cpu_core/ticks/"
    report = made_up_pmus(guest, files, "--per-socket", "--counters", events, "-M", "package_watts")
    for row in report["counters"]:
        span = row["events"]["duration_time"]
        assert measured(row["metrics"]["package_watts"]) == approx(1e9 / 2**32, rel=0.25)
        assert measured(row["events"]["uncore_imc/reads/"]) == approx(2 * span, rel=0.25)
        assert measured(row["events"]["ticks"]) == approx(8 * span, rel=0.25)
    assert measured(rows(report)["S0"]["events"]["cpu_core/ticks/"]) == approx(4 * span, rel=0.25)
    assert rows(report)["S1"]["events"]["cpu_core/ticks/"] is None
