"""The screen beside perf top's, and what sampling costs the workload."""

import contextlib
import os
import select
import subprocess
import tempfile
import time

from bench.footprint import children_resident, kernel_memory
from bench.measure import compare, figure, heading, medians, megabytes, running
from support.cgroups import Cgroup
from support.conditions import wait_for
from support.paths import PTOP, WORKLOADS
from support.terminal import Terminal
from support.watching import is_collecting
from support.workloads import workload

SECONDS, START_UP = 10, 3
RATE = ["-F", 4000, "-d", 1]


def storm():
    source = WORKLOADS / "split.c"
    compile_it = f"-O2 -c {source} -o /dev/null"
    return ["sh", "-c", f"while :; do gcc {compile_it}; clang {compile_it}; node -e 0; done"]


def read_until(terminal, deadline, wanted=None):
    """Reads without interpreting, which would take a CPU. Returns when `wanted` has come."""
    while (left := deadline - time.monotonic()) > 0:
        if wanted and wanted in terminal.output:
            break
        if select.select([terminal.fd], [], [], left)[0]:
            terminal.output += os.read(terminal.fd, 1 << 16)
    return time.monotonic()


def watch_screen(*command):
    """A cgroup of its own counts the CPU time of its children too."""
    with tempfile.TemporaryDirectory() as home, Cgroup() as own:
        start, environment = time.monotonic(), {"HOME": home, "DEBUGINFOD_URLS": None}
        with Terminal([*own.launcher, *command], 120, 40, env=environment) as terminal:
            pid = terminal.process.pid
            named = read_until(terminal, start + SECONDS, b"hot_a") - start
            settled = read_until(terminal, start + START_UP)
            early = own.cpu_seconds()
            end = read_until(terminal, start + SECONDS)
            result = {
                "cpu": own.cpu_seconds() * 1000,
                "later": (own.cpu_seconds() - early) * 1000 / (end - settled),
                "memory": megabytes(pid, "VmHWM") + children_resident(pid, own)[0],
                "named": named,
                "bytes": len(terminal.output) / SECONDS / 1000,
                **kernel_memory(pid),
            }
            terminal.press("q")
    return result


def beside_perf_top(title, share_of_cpu):
    heading(f"{title}: ptop against perf top, whole system, -F 4000 -d 1, 120x40, {SECONDS} s")
    ours, perf = medians(
        lambda: watch_screen(PTOP, *RATE), lambda: watch_screen("perf", "top", *RATE)
    )
    compare("own CPU time", ours["cpu"], perf["cpu"], "ms", share_of_cpu)
    compare(f"  after the first {START_UP} s", ours["later"], perf["later"], "ms/s")
    compare("peak resident memory", ours["memory"], perf["memory"], "MB", 1 / 5)
    for label in "BPF maps and rings", "perf rings":
        figure(f"  in the kernel: {label}", ours[label], f"MB, against {perf[label]:.3g}")
    compare("time to the first named symbol", ours["named"], perf["named"], "s", 1 / 8)
    compare("bytes to the terminal", ours["bytes"], perf["bytes"], "kB/s", 3)


def steady():
    with running(workload("split.c")):
        beside_perf_top("Steady", 1 / 8)
        heading("With the default rate and refresh")
        start = time.monotonic()
        with Terminal([PTOP], 120, 40) as terminal:
            named = read_until(terminal, start + SECONDS, b"hot_a") - start
            terminal.press("f")
            terminal.wait_for("FROZEN")
            terminal.watch(0.5)
            frozen = len(terminal.watch(3))
        figure("time to the first named symbol", named, "s", named <= 0.25, "at most 0.25")
        figure("bytes to the terminal, frozen", frozen, "bytes", frozen == 0, "none")


def stormy():
    with running(workload("split.c")), running(*storm()):
        beside_perf_top("Storm", 1 / 6)


@contextlib.contextmanager
def profiling(*flags):
    with running(PTOP, "--json", *flags) as ptop:
        wait_for(lambda: is_collecting(ptop.pid), "ptop to start")
        yield


def overhead():
    heading("What a workload pays")

    def lost_time():
        output = subprocess.check_output([workload("gaps.c"), "3"])
        return {"lost": float(output.split()[0])}

    def lost_when_profiled():
        with profiling():
            return lost_time()

    alone, profiled = medians(lost_time, lost_when_profiled)
    slowdown = profiled["lost"] - alone["lost"]
    figure("busy loop, default settings", slowdown, "% slower", slowdown < 1, "under 1%")

    def round_trip(way):
        rally = [workload("rally.c"), "200000"]
        with profiling(*way) if way else contextlib.nullcontext():
            return {
                "us": float(subprocess.check_output(rally, stderr=subprocess.STDOUT).split()[0])
                / 1000
            }

    ways = {
        "alone": [],
        "ptop": ["-a"],
        "ptop --per-thread": ["--per-thread"],
    }
    results = medians(*(lambda way=way: round_trip(way) for way in ways.values()))
    for label, result in zip(ways, results):
        figure(f"pipe round trip, {label}", result["us"], "µs")


def copies():
    heading("What one sample takes from its thread")

    def gap(kilobytes, *flags):
        program = workload("gaps.c"), "1", str(kilobytes)
        command = PTOP, *flags, "-F", "4999", "--summary", "-o", os.devnull, "--", *program
        return {"us": float(subprocess.check_output(command).split()[1])}

    for size in 1, 8, 30, 512:
        ways = (), ("-g",), ("-g", "--no-bpf")
        flat, ours, kernel = medians(*(lambda way=way: gap(size, *way) for way in ways))
        figure(f"{size} KB of stack, flat", flat["us"], "µs")
        if size < 32:
            compare("  -g against -g --no-bpf", ours["us"], kernel["us"], "µs", 1)
        else:
            figure("  -g, where --no-bpf cuts it", ours["us"], "µs")
