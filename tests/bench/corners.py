"""Every view, export and subcommand, at an ordinary size and at ten times it."""

import os
import random
import select
import subprocess
import tempfile
import time
from pathlib import Path

from bench.measure import cost, cpu_seconds, heading, megabytes, running
from bench.recorder import WEEK
from bench.top import storm
from support.paths import PTOP
from support.terminal import BACKSPACE, DOWN, END, ENTER, RIGHT, TAB, Terminal
from support.workloads import workload

KEY_LIMIT = 50  # ms
# Ten times the input may take this much longer, for sorting and for caches that it outgrows.
GROWTH_LIMIT = 15
SIZES = 1, 10
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "check": True}

# In this order. One with no label only leads to the next.
KEYS = [
    ("move", DOWN),
    ("last row", END),
    ("sort", "s"),
    ("reverse", "r"),
    (None, "r<\x1bOH"),
    ("filter", "/e"),
    (None, BACKSPACE + ENTER),
    ("regroup", "m"),
    ("hide the kernel", "K"),
    (None, "K"),
    ("source functions", "i"),
    (None, "i"),
    ("annotate", "a"),
    (None, BACKSPACE),
    ("callers", "c"),
    ("  walk", ENTER),
    (None, BACKSPACE * 2),
    ("flame graph", "F"),
    ("  down", DOWN),
    (None, DOWN * 3),
    ("  right", RIGHT),
    ("  unfold", "u"),
    ("  search", "/e"),
    (None, BACKSPACE + ENTER),
    ("  zoom", ENTER),
    ("  back", BACKSPACE),
    (None, "F"),
    ("findings", "x"),
    (None, BACKSPACE),
    ("processes", "p"),
    ("threads", "p"),
    ("cgroups", "p"),
    (None, "p" + TAB),
    ("drill into a DSO", ENTER),
    ("back", BACKSPACE),
    ("lines", "v"),
    ("help", "?"),
    (None, BACKSPACE),
    ("baseline", "b"),
    ("rewind", "["),
    ("window", "w"),
]
EXPORTS = {
    **{name: ["--format", name] for name in "text json csv folded pprof svg ptop".split()},
    "text, by thread and function": ["-b", "-s", "tid,function"],
    "text, by line": ["-b", "-s", "srcline"],
}


def record(folder, *flags):
    subprocess.run(list(map(str, [PTOP, "-o", folder / "run.ptop", *flags])), **QUIET)
    return [folder / "run.ptop"]


def deep_stacks(folder, size):
    """1,250 and 12,500 stacks, each 400 deep and unlike any other"""
    return record(folder, "-g", "-F", 250 * size, "--", workload("wander.c"), 400, 5)


def compilers(folder, size):
    """a perf.data of gcc, clang and node with call chains, at 1,500 and 15,000 Hz for 10 s"""
    command = ["perf", "record", "-N", "-g", "-F", 1500 * size, "-o", folder / "perf.data"]
    subprocess.run(list(map(str, [*command, "--", "timeout", 10, *storm()])), capture_output=True)
    return [folder / "perf.data"]


def server(folder, size):
    """the last five minutes of a generated recorder's folder, of 26 and 260 CPUs"""
    subprocess.run([WEEK, folder, "1", str(26 * size)], check=True)
    return [folder, "--window", 300]


def waits(folder, size):
    """--off-cpu on 100 and 1,000 processes, each with 4 threads that wake 10 times a second"""
    populace = workload("populace.c"), 100 * size, 4, 10
    return record(folder, "--off-cpu", "-n", 5, "--", *populace)


def settle(terminal):
    """Waits until ptop is idle. Returns when its last byte came, or None."""
    last = None
    while True:
        before = cpu_seconds(terminal.process.pid)
        while select.select([terminal.fd], [], [], 0.05)[0]:
            os.read(terminal.fd, 1 << 16)
            last = time.monotonic()
        if cpu_seconds(terminal.process.pid) - before < 0.002:
            return last


def press_keys(arguments):
    """Milliseconds until each key has painted all, also what it loads in the background."""
    times = {}
    with Terminal([PTOP, "-i", *arguments], 140, 45) as terminal:
        terminal.read(60)
        settle(terminal)
        for label, keys in KEYS:
            for key in keys if label and keys[0] == "/" else [keys]:
                start = time.monotonic()
                terminal.press(key)
                painted = settle(terminal) or start
            if label:
                times[label] = (painted - start) * 1000
        return times, megabytes(terminal.process.pid, "VmHWM")


def row(label, ordinary, large, unit, most=None):
    growth = large / max(ordinary, 1)
    missed = (most and large > most) or growth > GROWTH_LIMIT and large > KEY_LIMIT
    figures = f"{ordinary:8.0f}{large:8.0f} {unit}  x{growth:<5.1f}"
    print(f"  {label:34}{figures}{'  MISSED' if missed else ''}".rstrip(), flush=True)


def show_costs(label, *commands, **options):
    ordinary, large = (cost(*command, **options) for command in commands)
    row(label, ordinary["wall"] * 1000, large["wall"] * 1000, "ms")
    return ordinary["memory"], large["memory"]


def views_and_exports(make_input):
    heading(f"Ordinary and ten times that: {make_input.__doc__}")
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        inputs = [make_input(Path(folder), size) for folder, size in zip((first, second), SIZES)]
        (ordinary, small_peak), (large, large_peak) = map(press_keys, inputs)
        for label in ordinary:
            row(f"key: {label}", ordinary[label], large[label], "ms", KEY_LIMIT)
        row("peak resident on the screen", small_peak, large_peak, "MB")
        peaks = [
            show_costs(f"export: {label}", *([PTOP, "--summary", *flags, "-i", *i] for i in inputs))
            for label, flags in EXPORTS.items()
        ]
        row("peak resident of any export", *map(max, zip(*peaks)), "MB")


def subcommands():
    heading("Ordinary and ten times that: subcommands, and many events")
    show_costs("list: a glob, and all", [PTOP, "list", "L1*"], [PTOP, "list"])
    show_costs("topology", *[[PTOP, "topology"]] * 2)
    kernel = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    for label, column, prefix in ("addresses", 0, "0x"), ("names", 2, ""):
        words = [prefix + fields[column] for fields in kernel if fields[1] in "tT"]
        lookups = ([PTOP, "lookup", "kernel", *random.sample(words, 2000 * n)] for n in SIZES)
        show_costs(f"lookup: 2,000 kernel {label}", *lookups)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(workload("crowd.c"), "mappings", 3000, **pipes) as few:
        with running(workload("crowd.c"), "mappings", 30000, **pipes) as many:
            assert few.stdout.readline() and many.stdout.readline()
            show_costs("maps: 3,000 mappings", [PTOP, "maps", few.pid], [PTOP, "maps", many.pid])
    script = 'mountpoint -q "$0" || mount -t tracefs nodev "$0"; exec "$@"'
    traced = "unshare", "--mount", "sh", "-c", script, "/sys/kernel/tracing", PTOP, "-b", "-e"
    globs = "syscalls:sys_enter_f*", "syscalls:sys_enter_*"
    show_costs("-e: 30 system calls, and all", *([*traced, glob, "--", "true"] for glob in globs))


def corners():
    """BENCH_CORNERS names some of the inputs."""
    wanted = os.environ.get("BENCH_CORNERS", "").split()
    for make_input in deep_stacks, compilers, server, waits:
        if not wanted or make_input.__name__ in wanted:
            views_and_exports(make_input)
    if not wanted or "subcommands" in wanted:
        subcommands()
