"""Named targets on older kernels, in cgroup v1, and from inside a cgroup namespace."""

import json

import pytest
from pytest import approx

from guest.machine import on_one_kernel, quote
from support.batch import share
from support.counters import total
from support.noise import measured

PAGES = 2000
FLAGS = "-F", 200, "--global", "-s", "comm,cgroup"


def inside(folder, *command):
    return quote("sh", "-c", f'echo 0 >{folder}/cgroup.procs; exec "$@"', "-", *command)


@pytest.fixture
def spinners(x86):
    """In two v1 hierarchies and the unified one. Empty cgroups in the others share their names."""
    x86.run(
        """
        mkdir -p /tmp/freezer /tmp/named
        mount -t cgroup -o freezer none /tmp/freezer
        mount -t cgroup -o none,name=own none /tmp/named
        mkdir -p /tmp/freezer/a/deep /tmp/named/b /sys/fs/cgroup/c /sys/fs/cgroup/b /tmp/named/a
        """
    )
    folders = "/tmp/freezer/a/deep", "/tmp/named/b", "/sys/fs/cgroup/c"
    spin = x86.workload("pool.c"), "threads", 1, 20000, 200000
    pids = [int(x86.run(f"{inside(f, *spin)} >/dev/null 2>&1 & echo $!").stdout) for f in folders]
    for folder in folders:
        x86.run(f"until grep -q . {folder}/cgroup.procs; do sleep 0.1; done")
    yield pids
    x86.run(quote("kill", *pids))
    for folder in *folders, "/tmp/freezer/a", "/sys/fs/cgroup/b", "/tmp/named/a":
        x86.run(f"until rmdir {folder}; do sleep 0.1; done")
    x86.run("umount /tmp/freezer /tmp/named")


def pids_in(report):
    return {row["pid"] for row in report["rows"]}


@on_one_kernel
def test_every_cgroup_that_is_printed_can_be_watched(x86, spinners):
    flags = "-F", 200, "-n", 1, "-d", 0.5, "-s", "pid,cgroup"
    printed = {row["pid"]: row["cgroup"] for row in x86.summary(*flags)["rows"]}
    assert [printed[pid] for pid in spinners] == ["/a/deep", "/b", "/c"]
    for pid, name, more in [
        (spinners[0], "/a", []),
        (spinners[0], "/a/deep", ["--no-bpf"]),
        (spinners[1], "/b", ["-g"]),
    ]:
        report = x86.summary(*flags, *more, "-G", name)
        assert pids_in(report) == {pid} and total(report, "context-switches") is not None

    x86.run("mkdir -p /sys/fs/cgroup/own")
    ptop = "unshare", "--cgroup", *x86.profiler, "--json", *flags, "-G", "/../c"
    report = json.loads(x86.run(inside("/sys/fs/cgroup/own", *ptop)).stdout)
    x86.run("rmdir /sys/fs/cgroup/own")
    assert [(row["pid"], row["cgroup"]) for row in report["rows"]] == [(spinners[2], "/../c")]


def test_a_user_is_counted_and_sampled_from_its_first_exec(x86):
    user = "setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"
    faults = quote(x86.workload("known_faults.c"), PAGES, "children")
    report = x86.summary(
        *FLAGS, "-g", "-u", 1000, "--", "sh", "-c", f"{faults}; {quote(*user)} {faults}"
    )
    assert measured(total(report, "page-faults")) == approx(6 * PAGES, rel=0.05)
    assert share(report, comm="worker3") > 0 and not share(report, comm="[unsampled]")


def test_with_stacks_the_cycles_of_brief_processes_are_all_sampled(arm64):
    """A PMU's interrupt runs the filter. Task events would leave most of these cycles unsampled."""
    loop = "i=0; while [ $i -lt 40 ]; do /bb/true; i=$((i+1)); done"
    flags = "-e", "cycles", "-c", 500000, "--call-graph", "fp", "--counters", "cycles", "--global"
    stranger = arm64.start("sh", "-c", "while :; do sleep 0.01; done")
    report = arm64.summary(*flags, "-s", "pid,comm", "--", "sh", "-c", loop)
    arm64.run(f"kill {stranger}")
    assert measured(share(report, "weight")) == approx(total(report, "cycles"), rel=0.15)
    assert not share(report, pid=stranger) and not share(report, comm="[unsampled]")
