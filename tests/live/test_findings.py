"""Planted causes, each beside a healthy twin. Those that need CPUs to themselves are in a guest."""

import contextlib
import os
import re
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest

from support.conditions import need_root
from support.findings import Findings, findings
from support.limits import with_memory, with_quota
from support.noise import measured
from support.paths import BUILD, PTOP
from support.skips import NO_DISK
from support.watching import as_user, ready
from support.workloads import workload

pytestmark = pytest.mark.slow


@pytest.fixture
def plant(spawn):
    def start(*arguments, launcher=()):
        return ready(spawn, *launcher, workload("trouble.c"), *arguments).pid

    return start


@pytest.fixture
def watch(spawn, tmp_path):
    def start(*pids, launcher=(), program=PTOP, refresh=1):
        path = tmp_path / "reports"
        with path.open("w") as output:
            targets = ",".join(map(str, pids))
            spawn(
                *launcher, program, "--json", "-d", refresh, "-F", 99, "-p", targets, stdout=output
            )
        return Findings(path.read_text)

    return start


@pytest.fixture
def disk():
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        kind = subprocess.check_output(["stat", "-f", "-c", "%T", folder], text=True)
        if kind.strip() in ("tmpfs", "ramfs"):
            pytest.skip(NO_DISK)
        yield Path(folder)


def test_a_quota_is_named_and_is_not_called_contention(plant, watch):
    with with_quota(0.05) as tight, with_quota(1.5) as roomy:
        starved = plant("spin", "api", launcher=tight.launcher)
        reports = watch(starved, plant("serve", "web", launcher=roomy.launcher))
        name = f"api ({starved})"
        finding = reports.first(
            "throttled", lambda it: it["impact"] > 50 and name in it["text"], cgroup=tight.name
        )
        reports.skip()

    assert finding["impact"] <= 100 and finding["pid"] is None
    assert re.match(rf"{tight.folder.name} is throttled \d+% .* of 0.05 CPUs", finding["text"])
    assert not reports.ever("throttled", cgroup=roomy.name)
    assert not reports.ever("cpu_contention", pid=starved)


def test_reports_of_a_fifth_of_a_second_have_findings_too(plant, watch):
    with with_quota(0.05) as tight:
        reports = watch(plant("spin", "api", launcher=tight.launcher), refresh=0.2)
        report = reports.until(lambda it: findings(it, "throttled") and it["seconds"] < 0.5, "one")
    assert findings(report, "throttled", cgroup=tight.name)


def test_a_quota_is_found_without_root(spawn, watch, public):
    with with_quota(0.05) as tight:
        command = *tight.launcher, *as_user(65534), public(workload("trouble.c")), "spin", "api"
        reports = watch(ready(spawn, *command).pid, launcher=as_user(65534), program=public(PTOP))
        reports.first("throttled", cgroup=tight.name)


def test_a_neighbour_outside_the_target_is_named(plant, watch):
    pinned = "taskset", "-c", min(os.sched_getaffinity(0))
    victim = plant("spin", "api", launcher=pinned)
    plant("spin", "backup", 6, launcher=pinned)
    finding = watch(victim).first("cpu_contention", lambda it: "backup" in it["text"], pid=victim)
    assert finding["text"].startswith(f"api ({victim}) waits for a CPU")


def uncached_file(path, megabytes):
    """Its pages are then charged to the cgroup that reads them."""
    with path.open("wb") as file:
        file.write(bytes(megabytes << 20))
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return path


def test_a_working_set_over_the_memory_limit_is_found(plant, watch, disk):
    with with_memory(24) as tight, with_memory(64) as roomy:
        large = plant("reread", "db", uncached_file(disk / "a", 48), launcher=tight.launcher)
        small = plant("reread", "web", uncached_file(disk / "b", 8), launcher=roomy.launcher)
        reports = watch(large, small)
        finding = reports.first("memory_reclaim", cgroup=tight.name)
        reports.skip()

    assert "is at its memory limit of 24 MB" in finding["text"]
    assert not reports.ever("memory_reclaim", cgroup=roomy.name)


def test_a_writer_that_syncs_waits_for_storage(plant, watch, disk):
    syncing, cached = plant("write", "db", disk / "a", "sync"), plant("write", "log", disk / "b")
    reports = watch(syncing, cached)
    finding = reports.first("disk_wait", lambda it: "writes" in it["text"], pid=syncing)
    reports.skip()

    assert finding["text"].startswith(f"db ({syncing}) waits for storage")
    assert measured(len(reports.ever("disk_wait", pid=cached)), may_be_zero=True) == 0


@contextlib.contextmanager
def played_proc_stat(path, shares):
    """Keeps a /proc/stat that divides each CPU's time so. Gives the launcher that sees it."""
    fields = "user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal", "guest", "gnice"
    real = Path("/proc/stat").read_text().splitlines(keepends=True)
    names = [line.split()[0] for line in real if line.startswith("cpu")]
    rest = "".join(line for line in real if not line.startswith("cpu"))
    file, began, done = os.open(path, os.O_WRONLY | os.O_CREAT), time.monotonic(), threading.Event()

    def write():
        ticks = 100 * (time.monotonic() - began)
        lines = []
        for name in names:
            total = ticks * (len(names) - 1 if name == "cpu" else 1)
            counts = (f"{1000000 + int(total * shares.get(field, 0))}" for field in fields)
            lines.append(f"{name} {' '.join(counts)}\n")
        os.pwrite(file, ("".join(lines) + rest).encode(), 0)

    def play():
        while not done.wait(0.01):
            write()

    write()
    player = threading.Thread(target=play)
    player.start()
    try:
        yield "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /proc/stat && exec "$@"', path
    finally:
        done.set()
        player.join()
        os.close(file)


@pytest.mark.parametrize(
    "kind, twin, shares",
    [
        ("steal", "interrupts", {"steal": 0.4, "softirq": 0.1, "user": 0.3, "idle": 0.2}),
        ("interrupts", "steal", {"irq": 0.2, "softirq": 0.4, "steal": 0.02, "idle": 0.38}),
    ],
)
def test_time_lost_to_the_hypervisor_or_to_interrupts(plant, watch, tmp_path, kind, twin, shares):
    need_root()
    wanted = 100 * (shares["steal"] if kind == "steal" else shares["irq"] + shares["softirq"])
    with played_proc_stat(tmp_path / "stat", shares) as launcher:
        reports = watch(plant("serve", "web"), launcher=launcher)
        finding = reports.first(kind, lambda it: abs(it["impact"] - wanted) < 4)
        assert not reports.ever(twin)

    assert finding["text"].startswith("This machine loses")
    assert (finding["cgroup"], finding["pid"]) == (None, None)
