"""Control groups of a test's own, and the kernel's account of their CPU time."""

import bisect
import contextlib
import os
import signal
import tempfile
import threading
import time
from pathlib import Path

import pytest

from support.conditions import need_root, wait_for


def unified_root():
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    root = next((folder for _, folder, kind, *_ in mounts if kind == "cgroup2"), None)
    if not root or not os.access(root, os.W_OK):
        pytest.skip("needs a unified cgroup hierarchy to write to")
    return Path(root)


class Cgroup:
    """Use it in a with statement. Whatever is in it at the end is killed."""

    def __init__(self, prefix="ptop-test-", root=None, parent="/"):
        need_root()
        root = root or unified_root()
        self.folder = Path(tempfile.mkdtemp(prefix=prefix, dir=root / parent.lstrip("/")))
        self.folder.chmod(0o755)
        self.name = f"/{self.folder.relative_to(root)}"
        self.launcher = ["sh", "-c", 'echo 0 >"$0"/cgroup.procs && exec "$@"', self.folder]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        wait_for(self._remove, "the cgroup to empty")

    def _remove(self):
        for pid in self.members("cgroup.procs"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        with contextlib.suppress(OSError):
            self.folder.rmdir()
        return not self.folder.exists()

    def members(self, kind):
        return (self.folder / kind).read_text().split()

    def cpu_seconds(self):
        return int((self.folder / "cpu.stat").read_text().split()[1]) / 1e6


class Account(threading.Thread):
    """A cgroup's CPU time through a with statement, so that each report can be held against it."""

    def __init__(self, cgroup):
        super().__init__()
        self.cgroup, self.readings, self.done = cgroup, [], threading.Event()

    def __enter__(self):
        self._read()
        self.start()
        return self

    def __exit__(self, *exception):
        self.done.set()
        self.join()
        self._read()

    def _read(self):
        self.readings.append((time.time(), self.cgroup.cpu_seconds()))

    def run(self):
        while not self.done.wait(0.007):
            self._read()

    def _at(self, moment):
        after = bisect.bisect(self.readings, (moment,))
        (start, first), (end, last) = self.readings[after - 1 : after + 1]
        return first + (last - first) * (moment - start) / (end - start)

    def during(self, report):
        return self._at(report["time"]) - self._at(report["time"] - report["seconds"])
