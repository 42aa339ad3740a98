"""What the benchmarks share: running things, and printing figures beside their peers'."""

import contextlib
import os
import re
import resource
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

RUNS = int(os.environ.get("BENCH_RUNS", 3))


@contextlib.contextmanager
def running(*command, **options):
    options.setdefault("stdout", subprocess.DEVNULL)
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost(*command, stdin=os.devnull):
    """Wall seconds, CPU seconds and peak megabytes. GNU time, since a fork of Python is large."""
    with tempfile.NamedTemporaryFile("r") as result, open(stdin) as source:
        timed = ["/usr/bin/time", "-f", "%M", "-o", result.name, *map(str, command)]
        start, cpu_before = time.monotonic(), children_cpu()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(timed, stdin=source, check=True, **quiet)
        wall, cpu = time.monotonic() - start, children_cpu() - cpu_before
        return {"wall": wall, "cpu": cpu, "memory": float(result.read()) / 1024}


def cpu_seconds(pid):
    """Of all its threads, also those that have exited, and none of its children."""
    return time.clock_gettime(~pid << 3 | 2)


def megabytes(pid, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def medians(*measures):
    """Runs each in turn, several times over, so that a drifting machine treats them alike."""
    rounds = [[measure() for measure in measures] for _ in range(RUNS)]
    return [
        {key: statistics.median(run[key] for run in runs) for key in runs[0]}
        for runs in zip(*rounds)
    ]


def heading(text):
    print(f"\n{text}", flush=True)


def figure(label, value, unit, holds=None, target=""):
    verdict = "" if holds is None else f"  {'met' if holds else 'MISSED'}: {target}"
    print(f"  {label:34}{value:9.4g} {unit:8}{verdict}".rstrip(), flush=True)


def compare(label, ours, theirs, unit, most=None):
    ratio = ours / theirs
    verdict = f"  {'met' if ratio <= most else 'MISSED'}: at most {most:.3g}" if most else ""
    figures = f"{ours:9.4g} against {theirs:7.4g} {unit:5}"
    print(f"  {label:34}{figures} ratio {ratio:5.3f}{verdict}", flush=True)
