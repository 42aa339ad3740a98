"""Guests that all tests share, each booted on first use. Leave them as you found them."""

import pytest

from guest.machine import Arm64Guest, X86Guest


@pytest.fixture(scope="session", params=["6.1", "6.12"])
def x86(request):
    """Two CPUs, on each kernel in turn."""
    with X86Guest(request.param) as guest:
        yield guest


@pytest.fixture(scope="session")
def arm64():
    """Two CPUs, each in a cluster of its own, with a PMU."""
    with Arm64Guest(clusters=2, cores=1) as guest:
        # Else the kernel lowers the sample rate when interrupts are slow, as they are here.
        guest.run("echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent")
        yield guest
