"""What naming Python, Java and JavaScript functions costs ptop, and the programs that it watches.

Each program has two modes. `work` says "ready" and then runs its standard library for ever.
`gaps` reads a number of seconds, reads the clock for that long under 30 frames, and prints the
percentage of the time that was taken from it in gaps of 2 to 300 µs. A sample makes such a gap.
Longer ones are other tasks' turns, and are left out. Each slice of 10 ms has the same number of
samples, and noise only adds to them, so the lower quartile of the slices is taken.
"""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from bench.measure import compare, cost, figure, heading, medians, running
from support.conditions import need_program, wait_for
from support.paths import PTOP
from support.runtimes import SYSTEM, runtime_program
from support.watching import is_collecting

PROGRAMS = Path(__file__).parent / "programs"
RATE, SECONDS = 500, 10
WORKERS, WORKER_SECONDS = 200, 4
SETTLING_SECONDS, GAP_SECONDS = 0.5, 1.5
SLICE_SECONDS = 0.01
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def commands(scratch):
    """By the label of each runtime's DSOs."""
    subprocess.run(["javac", "-d", scratch, PROGRAMS / "Busy.java"], check=True)
    return {
        "python": [runtime_program("python", SYSTEM), PROGRAMS / "busy.py"],
        "jvm": ["java", "-cp", scratch, "Busy"],
        # Reading the clock allocates, and each collection would be a gap.
        "v8": ["node", "--min-semi-space-size=16", PROGRAMS / "busy.js"],
    }


def install_py_spy(scratch):
    """Debian has none."""
    create = need_program("micromamba"), "create", "-qy", "-c", "conda-forge"
    subprocess.run([*create, "-p", scratch / "conda", "py-spy=0.4"], check=True)
    return scratch / "conda" / "bin" / "py-spy"


@contextlib.contextmanager
def working(*command, workers=1):
    with running(*command, "work", workers, **PIPES) as process:
        assert process.stdout.readline() == "ready\n"
        yield process.pid


def check_named(text, label):
    """A run that names nothing would be cheap."""
    if f"[{label}] " not in text:
        print(f"  MISSED: no function of [{label}] was named, so what follows means nothing")


def ptop_cost(pid, label, seconds=SECONDS):
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        flags = "-g", "-F", RATE, "-n", seconds, "--summary", "--json", "-o", report
        result = cost(PTOP, *flags, "-p", pid)
        check_named(report.read_text(), label)
        return {**result, "samples": json.loads(report.read_text())["samples"]}


def beside_py_spy(command, py_spy):
    heading(f"Python: ptop -g against py-spy record --native, {RATE} Hz, {SECONDS} s")
    record = py_spy, "record", "--native", "-r", RATE, "-d", SECONDS, "-f", "raw", "-o", os.devnull
    with working(*command) as pid:
        ours, theirs = medians(lambda: ptop_cost(pid, "python"), lambda: cost(*record, "-p", pid))
    compare("own CPU time", ours["cpu"], theirs["cpu"], "s", 0.1)


def own_costs(programs):
    heading(f"ptop's own CPU time with -g, {RATE} Hz, {SECONDS} s")
    for label in "jvm", "v8":
        with working(*programs[label]) as pid:
            result = ptop_cost(pid, label)
        figure(f"[{label}], {result['samples']} samples", result["cpu"], "s")


def forked_workers(command):
    """All share one CPU, so that both runs have the same number of samples."""
    heading(f"{WORKERS} forked Python workers against one, -g, {RATE} Hz, {WORKER_SECONDS} s")
    one_cpu = "taskset", "-c", max(os.sched_getaffinity(0))

    def measure(workers):
        with working(*one_cpu, *command, workers=workers) as pid:
            return ptop_cost(pid, "python", WORKER_SECONDS)

    many, one = medians(lambda: measure(WORKERS), lambda: measure(1))
    compare("own CPU time", many["cpu"], one["cpu"], "s", WORKERS / 20)
    compare("peak resident memory", many["memory"], one["memory"], "MB", WORKERS / 20)


def slowdown(label, command):
    with running(*command, "gaps", **PIPES) as process:

        def lost_time(seconds):
            slices, end = [], time.monotonic() + seconds
            while time.monotonic() < end:
                print(SLICE_SECONDS, file=process.stdin, flush=True)
                slices.append(float(process.stdout.readline()))
            return {"lost": statistics.quantiles(slices, n=4)[0]}

        def lost_when_profiled(*flags):
            with running(PTOP, "--json", "--summary", *flags, "-p", process.pid, **PIPES) as ptop:
                wait_for(lambda: is_collecting(ptop.pid), "ptop to start")
                lost_time(SETTLING_SECONDS)
                result = lost_time(GAP_SECONDS)
                ptop.send_signal(signal.SIGINT)
                check_named(ptop.stdout.read(), label)
                return result

        lost_time(GAP_SECONDS)  # until it has been compiled
        alone, flat, stacks = medians(
            lambda: lost_time(GAP_SECONDS), lost_when_profiled, lambda: lost_when_profiled("-g")
        )
    for way, result in ("flat", flat), ("-g", stacks):
        slower = result["lost"] - alone["lost"]
        figure(f"[{label}], {way}", slower, "% slower", slower < 2, "under 2%")


def runtimes():
    with tempfile.TemporaryDirectory() as folder:
        programs = commands(folder)
        beside_py_spy(programs["python"], install_py_spy(Path(folder)))
        own_costs(programs)
        forked_workers(programs["python"])
        heading("What a runtime pays at the default rate")
        for label, command in programs.items():
            slowdown(label, command)
