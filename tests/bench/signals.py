"""What signals cost among many processes, threads and cgroups."""

import contextlib
import itertools
import shutil
import subprocess
import time
from pathlib import Path

from bench.measure import cost, cpu_seconds, figure, heading, medians, running
from support.cgroups import Cgroup
from support.paths import PTOP
from support.workloads import workload

START_UP, SECONDS = 3, 10
PEERS = {"top": ["top", "-b", "-d", 1], "atop": ["atop", "-P", "PRC,PRM", 1]}


@contextlib.contextmanager
def populace(processes, threads=1, wakes=0, cgroups=0):
    with contextlib.ExitStack() as stack:
        folders = [stack.enter_context(Cgroup()).folder for _ in range(cgroups)]
        command = workload("populace.c"), processes, threads, wakes
        parent = stack.enter_context(running(*command, stdout=subprocess.PIPE, text=True))
        pids = list(itertools.takewhile(lambda line: line != "ready\n", parent.stdout))
        assert len(pids) == processes
        for pid, folder in zip(pids, itertools.cycle(folders)):
            (folder / "cgroup.procs").write_text(pid)
        yield


def watch(*commands):
    """Each one's milliseconds of CPU to start, and a second after that. They run side by side."""
    with contextlib.ExitStack() as stack:
        pids = [stack.enter_context(running(*command)).pid for command in commands]
        time.sleep(START_UP + 0.5)
        early = list(map(cpu_seconds, pids))
        time.sleep(SECONDS)
        late = list(map(cpu_seconds, pids))
    return [(first * 1000, (last - first) * 1000 / SECONDS) for first, last in zip(early, late)]


def added_cost():
    ptop = PTOP, "-b", "-d", 1
    (start, later), (bare_start, bare_later) = watch(ptop, [*ptop, "--no-signals"])
    return {"start": start - bare_start, "later": later - bare_later, "bare": bare_later}


def show_added_cost(most=None):
    (result,) = medians(added_cost)
    holds = None if most is None else result["later"] < most
    figure("signals", result["later"], "ms/s", holds, f"under {most}")
    figure(f"signals, in the first {START_UP} s", result["start"], "ms")
    figure("ptop -b --no-signals", result["bare"], "ms/s")


def signals():
    heading("Signals among 1,000 idle processes in 200 cgroups")
    with populace(1000, cgroups=200):
        show_added_cost(most=2)
        peers = {name: command for name, command in PEERS.items() if shutil.which(name)}
        for name, (_, later) in zip(peers, watch(*peers.values())):
            figure(name, later, "ms/s")
        brief = PTOP, "--summary", "--", "true"
        read, bare = medians(lambda: cost(*brief), lambda: cost(PTOP, "--no-signals", *brief[1:]))
        figure("signals, to ptop --summary -- true", (read["cpu"] - bare["cpu"]) * 1000, "ms")
    # Most pids are left to the rest of the machine.
    many = min(30000, int(Path("/proc/sys/kernel/pid_max").read_text()) // 3)
    for title, shape in {
        "1,000 processes that each wake ten times a second": (1000, 1, 10),
        "10,000 threads that each wake once a second": (10, 1000, 1),
        f"{many:,} idle processes": (many, 1, 0),
    }.items():
        heading(f"Signals among {title}")
        with populace(*shape):
            show_added_cost()
