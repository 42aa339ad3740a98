"""What a named target pays: at each context switch, and for each new thread."""

import os
import shutil
import subprocess
import tempfile

from bench.measure import compare, figure, heading, medians, running
from guest.machine import X86Guest, quote
from support.cgroups import Cgroup
from support.conditions import wait_for
from support.paths import PTOP
from support.watching import as_user, is_collecting
from support.workloads import workload

USER = 54340
WAIT = "sh", "-c", 'echo ready; read go; exec "$@"', "-"


def round_trip(rally, cgroup, flags):
    """Under the flags, in which PID stands for the workload and -- makes it the command."""
    command = [*cgroup.launcher, *as_user(USER), *WAIT, rally, 200000]
    if flags[-1:] == ["--"]:
        command, flags = [PTOP, "-o", os.devnull, *flags, *command], []
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with running(*command, **pipes) as target:
        target.stdout.readline()
        named = [target.pid if flag == "PID" else flag for flag in flags]
        with running(*([PTOP, "-b", *named] if flags else ["true"])) as ptop:
            wait_for(lambda: not flags or is_collecting(ptop.pid), "ptop to start")
            return {"us": float(target.communicate(b"\n")[1].split()[0]) / 1000}


def switches():
    heading("A pipe round trip in a named target")
    with Cgroup() as cgroup, tempfile.TemporaryDirectory() as public:
        os.chmod(public, 0o755)
        rally = shutil.copy(workload("rally.c"), public)
        kinds = [["-p", "PID"], ["-t", "PID"], ["-u", USER], ["-G", cgroup.name], ["--"]]
        bounded = [[*stacks, *kind] for stacks in ([], ["-g"]) for kind in kinds]
        others = [["--no-bpf", *way] for way in (kinds[0], kinds[3], ["-g", *kinds[0]])]
        others += [["--per-thread", "--"], ["--off-cpu", "--"]]
        alone, *results = medians(
            *(lambda way=way: round_trip(rally, cgroup, way) for way in [[], *bounded, *others])
        )
    for way, result in zip(bounded + others, results):
        label = " ".join(flag for flag in map(str, way) if flag.startswith("-"))
        if way in bounded:
            compare(label, result["us"], alone["us"], "µs", 1.3)
        else:
            figure(label, result["us"], "µs")


def births():
    """One host thread emulates every CPU, and at the usual rate their timers would fill it."""
    heading("A thread's birth and exit in a guest with 64 CPUs, sampled at 5 Hz")
    with X86Guest("6.12", sockets=2, cores=32, memory=2048) as guest:
        guest.run("mkdir /sys/fs/cgroup/own")
        enter = "sh", "-c", 'echo 0 >/sys/fs/cgroup/own/cgroup.procs; exec "$@"', "-"
        # ptop loads its symbols during the first run, in the same host thread.
        twice = "sh", "-c", '"$0" 3000 2>/dev/null; sleep 4; "$0" 3000', guest.workload("births.c")
        command = quote(*enter, *as_user(USER), *twice)

        def birth(flags):
            ptop = f"{guest.ptop} -o /dev/null --summary -F 5 {flags} --" if flags else ""
            return {"us": float(guest.run(f"{ptop} {command}").stderr.split()[0]) / 1000}

        ways = ["-e cpu-clock", "-g", f"-u {USER}", "-G own", "--no-bpf"]
        alone, *results = medians(*(lambda way=way: birth(way) for way in ["", *ways]))
    for label, result in zip(["--", "-g --", "-u", "-G"], results):
        compare(label, result["us"], alone["us"], "µs", 1.5)
    figure("--no-bpf --", results[-1]["us"], "µs")
