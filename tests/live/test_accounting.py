"""A target's rows and counters against the kernel's own account of its CPU time."""

import itertools
import math
import os
import subprocess

import pytest
from pytest import approx

from support.batch import reports, share, summary
from support.cgroups import Account, Cgroup
from support.naming import has_notice
from support.conditions import need_bpf
from support.noise import measured
from support.watching import as_user, ready, results, watch
from support.workloads import workload

USER, RATE, REFRESH = 54330, 1999, 0.4
FLAGS = (
    "-e",
    "cpu-clock",
    "-d",
    REFRESH,
    "-n",
    3,
    "--global",
    "-Mspent=busy_time",
    "-s",
    "comm,symbol",
)

TARGETS = "-p", "-t", "-u", "-G", "command"
SHAPES = [
    ("threads", 10, 1000),
    ("threads", 1000, 200),
    ("processes", 10, 5000),
    ("processes", 1000, 200),
    ("threads", 0, 200),
    ("processes", 0, 200),
    ("processes", 0, 5000),
]


@pytest.fixture
def cgroup():
    with Cgroup() as group:
        yield group


def run_on_pool(spawn, public, cgroup, target, shape, *flags):
    """Each report, with the seconds that the kernel charged for it. A stranger runs too."""
    pool = [*cgroup.launcher, *as_user(USER), public(workload("pool.c")), *shape]
    ready(spawn, workload("pool.c"), "threads", 2, 300, 3000)
    pid = target == "command" or ready(spawn, *pool).pid
    # A brief thread may have gone by the time that ptop looks for it.
    tids = cgroup.members("cgroup.threads") if shape[1] else [str(pid)]
    named = {
        "-p": ["-p", pid],
        "-t": ["-t", ",".join(tids)],
        "-u": ["-u", USER],
        "-G": ["-G", cgroup.name],
        "command": ["--", *pool],
    }[target]
    with Account(cgroup) as account:
        lines = reports(*FLAGS, *flags, *named)
    assert len(lines) == 3
    return [(report, account.during(report)) for report in lines]


def assert_sums(report, seconds, rate=RATE):
    """The kernel brings a running task's account up to date only at each tick."""
    ticks = 0.012
    error = 3.5 * math.sqrt(seconds / rate) + 0.08 * seconds + ticks
    assert measured(share(report, "weight") / 1e9, report["rows"][:5]) == approx(seconds, abs=error)
    busy = report["counters"][0]["metrics"]["spent"]
    assert measured(busy) == approx(seconds, abs=0.15 * seconds + ticks)


def cases():
    """Each target with each shape, and each target and shape with stacks and without."""
    for (row, target), (column, shape) in itertools.product(enumerate(TARGETS), enumerate(SHAPES)):
        stacks = (column + (row in (1, 2))) % 2
        quick = column == row + 1 and row in (0, 3, 4)
        name = "-".join(map(str, [target.strip("-"), *shape, *["stacks"] * stacks]))
        marks = [] if quick else [pytest.mark.slow]
        yield pytest.param(target, shape, ["-g"] * stacks, id=name, marks=marks)


@pytest.mark.parametrize("target, shape, flags", cases())
def test_rows_sum_to_the_cpu_time_in_each_refresh(spawn, public, cgroup, target, shape, flags):
    if "-g" in flags:
        need_bpf()
    run = run_on_pool(spawn, public, cgroup, target, shape, "-F", RATE, *flags)
    for report, seconds in run:
        assert_sums(report, seconds)
        assert not share(report, symbol="[unsampled]")
    main, pool = (
        sum(share(report, "samples", symbol=name) for report, _ in run)
        for name in ("main_work", "pool_work")
    )
    # On a busy machine, a command may spend the whole run on starting its workers.
    assert measured(pool + main, may_be_zero=True) > 0
    assert measured(pool / (pool + main)) == approx(0.5, abs=2 / math.sqrt(pool + main) + 0.03)


@pytest.mark.parametrize(
    "target", ["-p", *(pytest.param(target, marks=pytest.mark.slow) for target in TARGETS[1:])]
)
@pytest.mark.parametrize("flags", [[], ["-g"]], ids=["flat", "stacks"])
def test_without_bpf_the_rows_still_sum(spawn, public, cgroup, target, flags):
    """Stacks then need a task's own events, which tasks this brief outlive unsampled."""
    run = run_on_pool(spawn, public, cgroup, target, SHAPES[4], "--no-bpf", "-F", RATE, *flags)
    for report, seconds in run:
        assert_sums(report, seconds)
        assert bool(share(report, symbol="[unsampled]")) == (bool(flags) and target != "-G")


@pytest.mark.parametrize("flags", [[], ["-g"]], ids=["flat", "stacks"])
@pytest.mark.slow
def test_without_rights_the_time_of_a_large_pool_is_unsampled(
    spawn, public, cgroup, stranger, flags
):
    launcher = [*cgroup.launcher, *stranger["launcher"]]
    pool = ready(spawn, *launcher, public(workload("pool.c")), "threads", 300, 200)
    with Account(cgroup) as account:
        lines = results(watch(spawn, *FLAGS, *flags, "-p", pool.pid, **stranger))
    for report in lines:
        assert_sums(report, account.during(report), rate=math.inf)
        assert measured(share(report, symbol="main_work")) < 55
    assert measured(share(lines[0], comm="[unsampled]", symbol="[unsampled]")) > 40
    assert has_notice(lines[0], "[unsampled]", "sudo")


def test_a_pool_that_reaches_its_first_samples_at_once_is_not_overstated(spawn, cgroup):
    """Its threads take turns, so each has run for one period after about a second."""
    launcher = [*cgroup.launcher, "taskset", "-c", min(os.sched_getaffinity(0))]
    pool = ready(spawn, *launcher, workload("pool.c"), "threads", 120, 200)
    with Account(cgroup) as account:
        lines = reports(*FLAGS, "-n", 4, "--no-bpf", "-g", "-p", pool.pid)
    for report in lines:
        assert_sums(report, account.during(report), rate=math.inf)


@pytest.mark.slow
def test_a_task_in_step_with_the_default_rate_gets_its_samples(spawn, cgroup):
    """Some of these pauses make a cycle that exceeds 1/499 s by less than the timer slack."""
    for pause in range(1660, 1740, 10):
        ready(spawn, *cgroup.launcher, workload("pool.c"), "threads", 1, 250, pause)
        with Account(cgroup) as account:
            report = summary("-e", "cpu-clock", "-G", cgroup.name, "-n", 1, "-d", 0.6)
        sampled = share(report, "weight", symbol="main_work") / 1e9
        assert measured(sampled, pause, may_be_zero=True) > 0.12 * account.during(report)
        subprocess.run(["kill", *cgroup.members("cgroup.procs")], check=True)


def test_varied_periods_add_up_to_a_busy_threads_time(spawn, cgroup):
    spawn(*cgroup.launcher, workload("split.c"))
    with Account(cgroup) as account:
        report = summary("-e", "cpu-clock", "-G", cgroup.name, "-n", 1)
    assert measured(share(report, "weight") / 1e9) == approx(account.during(report), abs=0.03)


def test_with_stacks_a_parent_that_spawns_often_keeps_its_time(cgroup):
    need_bpf()
    loop = "for i in $(seq 200); do echo a | sed s/a/b/; done >/dev/null"
    report = summary("-g", "-e", "cpu-clock", "--", *cgroup.launcher, "sh", "-c", loop)
    assert measured(share(report, "weight") / 1e9) == approx(cgroup.cpu_seconds(), rel=0.2)
    assert not share(report, symbol="[unsampled]")
