"""Stacks with inlined frames in a large debug build, beside perf."""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

from bench.measure import compare, cost, heading, medians, megabytes
from support.paths import PTOP, WORKLOADS

SIZE = 100e6
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def build(folder):
    """Every unit gets samples, which is the worst case for reading only those that do."""
    unit, main, program = folder / "unit.o", folder / "main.c", folder / "large"
    subprocess.run(["g++", "-O2", "-g", "-c", WORKLOADS / "containers.cc", "-o", unit], check=True)
    listing = subprocess.check_output(["size", "-A", unit], text=True).splitlines()
    rows = [line.split() for line in listing if line.startswith(".debug_")]
    # The linker keeps one copy of the strings.
    names = [
        f"work{n}" for n in range(int(SIZE / sum(int(r[1]) for r in rows if "str" not in r[0])))
    ]
    for name in names:
        copy = folder / f"{name}.o"
        subprocess.run(["objcopy", f"--redefine-sym=work={name}", unit, copy], check=True)
    main.write_text(
        "#include <time.h>\n"
        + "".join(f"unsigned long {name}(unsigned long);\n" for name in names)
        + "int main(void) { unsigned long seed = 1; while (clock() < 5 * CLOCKS_PER_SEC) {\n"
        + "".join(f"seed = {name}(seed);\n" for name in names)
        + "} }\n"
    )
    subprocess.run(["gcc", main, *folder.glob("work*.o"), "-lstdc++", "-o", program], check=True)
    return program


def family_peak(*command, less=""):
    """Megabytes: the peaks of a process and its children, added up, less those of one name."""
    peaks = {}
    with subprocess.Popen(list(map(str, command)), **QUIET) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError, TypeError):  # one of them has just ended
                lists = Path(f"/proc/{process.pid}/task").glob("*/children")
                for pid in [process.pid, *(p for each in lists for p in each.read_text().split())]:
                    name = Path(f"/proc/{pid}/comm").read_text().strip()
                    peaks[int(pid)] = 0 if name == less else megabytes(pid, "VmHWM")
            time.sleep(0.02)
    return sum(peaks.values())


def inlined():
    with tempfile.TemporaryDirectory() as folder:
        program, data = build(Path(folder)), f"{folder}/perf.data"
        size = os.path.getsize(program) / 1e6
        record = ["perf", "record", "-N", "-F", "499", "--call-graph", "dwarf", "-o", data, program]
        subprocess.run(record, check=True, **QUIET)
        ptop = PTOP, "-g", "-b", "--summary", "--sort", "function"
        report = "perf", "report", "--stdio", "-i", data
        ours, perf = medians(
            lambda: {"memory": family_peak(*ptop, "--", program, less=program.name)},
            lambda: {"memory": family_peak(*report)},
        )
        our_time, perf_time = cost(*ptop, "-i", data), cost(*report)
    heading(f"ptop -g against perf report: 5 s of C++ that is {size:.0f} MB with its DWARF")
    compare("peak memory, with children", ours["memory"], perf["memory"], "MB", 0.5)
    compare("time to report perf's recording", our_time["wall"], perf_time["wall"], "s", 0.2)
