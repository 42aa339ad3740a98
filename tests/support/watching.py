"""ptop in the background, while a test acts on what it watches."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from support.conditions import wait_for
from support.paths import PTOP

CAP_BPF = "cap_39"  # as an old setpriv knows it
STRANGER = 54322


def ready(spawn, *command, **options):
    """A workload that has said "ready", and waits for `go`."""
    process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)
    assert process.stdout.readline() == "ready\n"
    return process


def go(process):
    process.stdin.write("\n")
    process.stdin.flush()


def open_files(pid):
    """Where its descriptors lead, less those that it closes meanwhile."""
    links = []
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.append(os.readlink(fd))
    return links


def is_collecting(pid):
    try:
        names = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/comm")]
    except OSError:
        return False
    return "ptop-collector\n" in names


def watch(spawn, *arguments, launcher=(), program=PTOP, **options):
    """ptop --json, once it is sampling."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = spawn(*launcher, program, "--json", *arguments, **pipes, **options)
    wait_for(lambda: process.poll() is not None or is_collecting(process.pid), "ptop to start")
    return process


def results(process, stop=None):
    """Its reports, once it has ended by itself or on that signal."""
    if stop:
        process.send_signal(stop)
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return [json.loads(line) for line in output.splitlines()]


def halt(process):
    """Stops it, as an overloaded machine might."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
