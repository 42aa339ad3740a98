"""Waiting for things, and doing without them."""

import functools
import os
import shutil
import subprocess
import time

import pytest

from support.paths import PTOP
from support.workloads import workload


def wait_for(condition, what, timeout=60):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


@functools.cache
def may_sample(what):
    """Asks the kernel about "user", "kernel" or "cycles". ptop's own word could hide its fault."""
    return subprocess.run([workload("perf_probe.c"), what]).returncode == 0


def need_perf_events():
    if not may_sample("user"):
        pytest.skip("needs perf events")


def need_kernel_symbols():
    with open("/proc/kallsyms") as symbols:
        visible = any(int(line.split()[0], 16) for line in symbols)
    if not visible or not may_sample("kernel"):
        pytest.skip("needs the right to sample the kernel and to see its addresses")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


@functools.cache
def built_with(part):
    """The part is named as ptop --version has it."""
    return f"\n{part}: no\n" not in subprocess.check_output([PTOP, "--version"], text=True)


def need_bpf():
    need_root()
    if not built_with("BPF"):
        pytest.skip("needs a ptop that is built with BPF")


def need_program(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if not path:
        pytest.skip(f"needs {name}")
    return path
