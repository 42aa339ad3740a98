"""Recordings, stacks and look-ups beside perf and the symbolizers."""

import random
import subprocess
import tempfile
from pathlib import Path

from bench.measure import compare, cost, heading, medians
from support.paths import PTOP, WORKLOADS

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "check": True}


def recording():
    clang = f"clang -O2 -c {WORKLOADS / 'crowd.c'} -o /dev/null"
    loop = f"timeout 10 sh -c 'while :; do {clang}; node -e 0; done'; true"
    with tempfile.TemporaryDirectory() as folder:
        data = f"{folder}/perf.data"
        record = ["perf", "record", "-N", "-g", "-F", "15000", "-o", data, "--", "sh", "-c", loop]
        subprocess.run(record, **QUIET)
        report = ["perf", "report", "--stdio", "-g", "none", "--sort", "comm,dso,symbol"]
        ours, perf = medians(
            lambda: cost(PTOP, "-i", data, "-b", "--sort", "comm,dso,symbol"),
            lambda: cost(*report, "-i", data),
        )
    heading("ptop -i against perf report: 10 s of clang and node at 15,000 Hz, with call chains")
    compare("time", ours["wall"], perf["wall"], "s", 0.1)
    compare("peak resident memory", ours["memory"], perf["memory"], "MB", 1)


def stacks():
    """The workload's own time is left out: it is a fixed amount, and so is subtracted."""
    work = "while time.process_time() < 5: json.loads(json.dumps([{}] * 999))"
    script = f"import json, os, time\n{work}\nos._exit(0)"
    python = ["/usr/bin/python3", "-c", script]

    def own_cpu(*command):
        return cost(*command, "--", *python)["cpu"] - 5

    def with_perf():
        with tempfile.TemporaryDirectory() as folder:
            data = f"{folder}/perf.data"
            record = ["perf", "record", "-N", "-F", 499, "--call-graph", "dwarf", "-o", data]
            return {"cpu": own_cpu(*record) + cost("perf", "report", "--stdio", "-i", data)["cpu"]}

    ours, perf = medians(lambda: {"cpu": own_cpu(PTOP, "-g", "-b", "--summary")}, with_perf)
    heading("ptop -g against perf record --call-graph dwarf and perf report: 5 s of python3")
    compare("CPU time", ours["cpu"], perf["cpu"], "s", 0.1)


def lookups():
    binary = Path(subprocess.check_output(["sh", "-c", "command -v node"], text=True).strip())
    listing = subprocess.run(["nm", "-S", binary], capture_output=True, text=True).stdout
    listing = listing or subprocess.check_output(["nm", "-DS", binary], text=True)
    rows = [line.split() for line in listing.splitlines()]
    functions = [(int(r[0], 16), int(r[1], 16)) for r in rows if len(r) == 4 and r[2] in "tTW"]
    choose = random.Random(1)
    with tempfile.NamedTemporaryFile("w") as queries:
        for start, size in choose.choices(functions, k=100000):
            print(hex(start + choose.randrange(size or 1)), file=queries)
        queries.flush()
        ours, llvm, binutils = medians(
            lambda: cost(PTOP, "lookup", binary, stdin=queries.name),
            lambda: cost("llvm-symbolizer", f"--obj={binary}", stdin=queries.name),
            lambda: cost("sh", "-c", f"timeout 5 addr2line -Cfe {binary}; :", stdin=queries.name),
        )
    heading(f"ptop lookup of 100,000 addresses in {binary.name} ({len(functions):,} functions)")
    compare("against llvm-symbolizer", ours["wall"], llvm["wall"], "s", 1)
    compare("against addr2line, stopped at 5 s", ours["wall"], binutils["wall"], "s", 1)
