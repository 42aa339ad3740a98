"""What a recorder costs, and how soon a week of its segments opens."""

import calendar
import contextlib
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from bench.footprint import children_resident, show_kernel_memory
from bench.measure import cost, cpu_seconds, figure, heading, medians, megabytes, running
from bench.top import read_until
from support.cgroups import Cgroup
from support.paths import BUILD, PTOP, ROOT
from support.terminal import Terminal

CHUNK_SECONDS = 1800  # the encoder starts its definitions anew after so long
SECONDS = float(os.environ.get("BENCH_MINUTES", CHUNK_SECONDS / 60)) * 60
REFRESH, DAY = 10, 86400
WEEK = BUILD / "tests" / "bench" / "week"
NAME_ON_SCREEN = b"acme::"


def redis_load(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    tests = "set,get,incr,lpush,lpop,sadd,hset,zadd"
    return f"""
        redis-server --bind 127.0.0.1 --port {port} --dir {folder} --save '' &
        until redis-cli -h 127.0.0.1 -p {port} ping 2>&1 | grep PONG; do sleep 0.1; done
        redis-benchmark -h 127.0.0.1 -p {port} -q -l -r 100000 -t {tests}"""


def compile_load(folder):
    make = f"env -u MAKEFLAGS CCACHE_DISABLE=1 make -sC {ROOT} BUILD={folder}/build"
    return f"while {make}; do rm -r {folder}/build; done"


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.glob("*.ptop"))


def follow(recorder, own, target, folder):
    """A reading after each interval, and the peaks of its children's memory."""
    readings, peaks, start = [], (0, 0), time.monotonic()
    for second in range(1, int(SECONDS) + REFRESH // 2 + 1):
        time.sleep(max(start + second - time.monotonic(), 0))
        assert recorder.poll() is None, "the recorder has ended"
        peaks = tuple(map(max, peaks, children_resident(recorder.pid, own)))
        if second % REFRESH == REFRESH // 2:
            readings.append(
                {
                    "time": second - REFRESH // 2,
                    "bytes": folder_bytes(folder),
                    "cpu": own.cpu_seconds(),
                    "busy": target.cpu_seconds(),
                }
            )
    return readings, peaks


def rate(first, last, key):
    return (last[key] - first[key]) / (last["time"] - first["time"])


def bytes_a_day(readings):
    """A chunk that is not whole is taken to go on at the rate of its last third, which is high."""
    last = readings[-1]
    rest = -last["time"] % CHUNK_SECONDS
    late_rate = rate(readings[len(readings) * 2 // 3 - 1], last, "bytes")
    return (last["bytes"] + rest * late_rate) / (last["time"] + rest) * DAY


def record(title, load, most_megabytes=None):
    heading(f"ptop record for {SECONDS / 60:g} min, on the cgroup of {title}")
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        target, own, folder = (
            stack.enter_context(Cgroup()),
            stack.enter_context(Cgroup()),
            scratch / "segments",
        )
        stack.enter_context(running("nice", *target.launcher, "sh", "-c", load(scratch)))
        command = *own.launcher, PTOP, "record", folder, "-G", target.folder
        recorder = stack.enter_context(running(*command, stderr=subprocess.DEVNULL))
        readings, children = follow(recorder, own, target, folder)
        alone = megabytes(recorder.pid, "VmHWM")
        once, for_each = (alone + peak for peak in children)
        busy = rate(readings[0], readings[-1], "busy")
        size = bytes_a_day(readings) / busy / 1e6
        settled = readings[min(6, len(readings) // 2)]
        share = 100 * rate(settled, readings[-1], "cpu")
        holds = most_megabytes and size <= most_megabytes
        figure("busy cores", busy, "")
        figure("a day for each busy core", size, "MB", holds, f"at most {most_megabytes}")
        figure(f"CPU time in the first {settled['time'] + REFRESH // 2} s", settled["cpu"], "s")
        figure("of one CPU after that", share, "%", share <= 0.3, "at most 0.3")
        figure("peak resident, with children", once, "MB", once <= 40, "at most 40")
        figure("  without them", alone, "MB")
        figure("  with shared pages for each", for_each, "MB")
        show_kernel_memory(recorder.pid)


def evict(folder):
    for path in folder.iterdir():
        with path.open() as file:
            os.fdatasync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def open_screen(*arguments):
    start = time.monotonic()
    with Terminal([PTOP, "-i", *arguments], 120, 40) as terminal:
        wall = read_until(terminal, start + 60, NAME_ON_SCREEN) - start
        pid = terminal.process.pid
        return {"wall": wall, "cpu": cpu_seconds(pid), "memory": megabytes(pid, "VmHWM")}


def show_opening(label, folder, measure, most=None):
    def cold():
        evict(folder)
        return measure()

    for state, result in zip(("cold", "warm"), medians(cold, measure)):
        holds = most and result["wall"] < most
        figure(f"{label}, {state}", result["wall"], "s", holds, f"under {most}")
    figure("  CPU time", result["cpu"], "s")
    figure("  peak resident", result["memory"], "MB")


def week():
    """BENCH_WEEK names a folder that keeps it for the next run."""
    heading("A generated week of 64 busy CPUs")
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        folder = Path(os.environ.get("BENCH_WEEK", scratch))
        if not any(folder.glob("*.ptop")):
            subprocess.run([WEEK, folder, str(7 * 24), "64"], check=True)
        figure("on disk", folder_bytes(folder) / 1e9, "GB")
        # The busiest hour, from ten past, so that it starts within a chunk and spans two segments.
        busiest = max(sorted(folder.iterdir())[:-1], key=lambda path: path.stat().st_size)
        start = calendar.timegm(time.strptime(busiest.stem[-16:], "%Y%m%dT%H%M%SZ")) + 600
        hour = folder, "--since", f"@{start}", "--until", f"@{start + 3600}"
        show_opening("first screen", folder, lambda: open_screen(folder), 1)
        show_opening(
            "an hour on the screen", folder, lambda: open_screen(*hour, "--window", 3600), 1
        )
        show_opening("an hour's report", folder, lambda: cost(PTOP, "--summary", "-i", *hour))


def recorder():
    record("redis-server and redis-benchmark", redis_load, most_megabytes=16)
    record("a loop that builds ptop", compile_load)
    week()
