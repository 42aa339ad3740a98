"""Counters on 2 sockets of 2 dies of 2 cores of 2 threads, in 2 nodes."""

import json

import pytest
from pytest import approx

from guest.machine import X86Guest, quote
from support.counters import rows, total

LOADED_CPU = 13
PAGES = 2000
PMUS = "/sys/bus/event_source/devices"
# The row that holds the loaded CPU, and how many rows there are.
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


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def guest(request):
    with X86Guest(request.param, sockets=2, dies=2, cores=2, threads=2, nodes=2) as machine:
        yield machine


@pytest.fixture
def load(guest):
    pid = guest.start("taskset", "-c", LOADED_CPU, guest.workload("split.c"))
    yield pid
    guest.run(f"kill {pid}")


def busy_cpus(row):
    return row["events"]["busy_time"] / row["events"]["duration_time"]


@pytest.mark.parametrize("mode", MODES)
def test_a_pinned_load_is_in_its_own_row(guest, load, mode):
    cpus, row_count = MODES[mode]
    used = "-M", "used=busy_time / duration_time / 1e9"
    report = guest.summary(f"--{mode}", *GENTLY, *used, "-d", 0.5, "-n", 1)
    assert len(rows(report)) == row_count
    busiest = max(report["counters"], key=lambda row: row["metrics"]["used"])
    assert busiest["cpus"] == cpus
