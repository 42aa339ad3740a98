"""Very large machines."""

import os
import select
import subprocess
import time
from pathlib import Path

from bench.measure import figure, heading, medians
from support.paths import BUILD
from support.terminal import DOWN, ENTER, ESCAPE, TAB, Terminal

SCALE = BUILD / "tests" / "bench" / "scale"
FULL, TENTH = (256, 10000, 100000), (26, 1000, 10000)


def throughput(size):
    cpu = max(os.sched_getaffinity(0))
    command = map(str, ["taskset", "-c", cpu, SCALE, *size, 10000000])
    samples, seconds = map(float, subprocess.check_output(command).split())
    return {"rate": samples / seconds / 1e6}


def answer_time(terminal, key):
    """Milliseconds to the last byte that the key brings, or of work if that goes on longer."""
    pid = terminal.process.pid

    def busy():
        return int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]) / 1e9

    # Between two refreshes.
    terminal.watch(0.1)
    terminal.read(2)
    terminal.watch(0.25)
    before = busy()
    start = last = time.monotonic()
    terminal.press(key)
    while select.select([terminal.fd], [], [], 0.2)[0]:
        os.read(terminal.fd, 1 << 16)
        last = time.monotonic()
    return max(last - start, busy() - before) * 1000


def scale():
    heading("Generated records: 256 CPUs, 10,000 threads and 100,000 symbols, on one core")
    full, tenth = (
        run["rate"] for run in medians(lambda: throughput(FULL), lambda: throughput(TENTH))
    )
    figure("samples a second", full, "million", full >= 2, "at least 2")
    figure("at a tenth of that size", tenth, "million", tenth / full <= 2, "within a factor of 2")
    keys = {
        "move": DOWN,
        "reverse the order": "r",
        "sort by another column": "s",
        "regroup": "m",
        "hide the kernel": "K",
        "next pane": TAB,
        "drill into a DSO": ENTER,
        "back": ESCAPE,
        "processes": "p",
        "rewind": "[",
    }

    def press_all():
        with Terminal([SCALE, *FULL], 120, 40) as terminal:
            terminal.watch(11)  # until the window and the trends are full
            return {label: answer_time(terminal, key) for label, key in keys.items()}

    for label, time_taken in medians(press_all)[0].items():
        figure(f"key: {label}", time_taken, "ms", time_taken <= 50, "at most 50")
