"""Counters against perf stat, in a cgroup, through hotplug, and at each paranoid level."""

import json

import pytest
from pytest import approx

from guest.machine import quote
from support.batch import share
from support.conditions import need_program, wait_for
from support.counters import by_comm, rows, total
from support.noise import measured

PAGES = 4000
CPU1 = "/sys/devices/system/cpu/cpu1/online"


def faults_command(guest):
    return guest.workload("known_faults.c"), PAGES, "children"


def test_counts_agree_with_perf_stat(x86):
    need_program("perf")
    command = faults_command(x86)
    by_perf = x86.run(quote("perf", "stat", "-x,", "-e", "page-faults", "--", *command)).stderr
    counted = total(x86.summary("--", *command), "page-faults")
    assert measured(counted) == approx(int(by_perf.split(",")[0]), rel=0.02)
    assert measured(counted) == approx(6 * PAGES, rel=0.02)


@pytest.mark.parametrize("grouping", ["--global", "--per-thread"])
def test_a_cgroup_counts_only_its_own(x86, grouping):
    x86.run("mkdir -p /sys/fs/cgroup/web/inner")
    faults, spin = quote(*faults_command(x86)), quote(x86.workload("split.c"), 0.5)
    inside = f"echo 0 >/sys/fs/cgroup/web/inner/cgroup.procs; {faults}; {spin}"
    script = f"{faults}; {quote('sh', '-c', inside)}"
    times = "--counters", "user_time"
    report = x86.summary(grouping, *times, "-s", "comm", "-G", "web", "--", "sh", "-c", script)
    x86.run("rmdir /sys/fs/cgroup/web/inner /sys/fs/cgroup/web")
    assert measured(total(report, "page-faults")) == approx(6 * PAGES, rel=0.06)
    # User time is counted in ticks, and an emulated CPU misses many.
    assert 0.1e9 < measured(total(report, "user_time"), may_be_zero=True) < report["seconds"] * 1e9
    assert share(report, comm="split") > 0 and share(report, comm="ptop") == 0


@pytest.mark.parametrize("workers", ["threads", "children"])
def test_by_thread_each_worker_has_exactly_its_own_faults(x86, workers):
    """These kernels show every switch to BPF, so nothing may be missing or an estimate."""
    command = x86.workload("known_faults.c"), PAGES, workers
    report = x86.summary("--per-thread", "-F", 20, "--counters", "page-faults", "--", *command)
    assert not [row for row in report["counters"] if "page-faults" in row["estimated"]]
    faults = by_comm(report, "page-faults")
    for number in 1, 2, 3:
        assert number * PAGES <= faults[f"worker{number}"] < number * PAGES + 50


class Watcher:
    """A ptop that keeps running in the guest."""

    def __init__(self, guest, *arguments):
        self.guest = guest
        command = quote(*guest.profiler, "--json", "-F", 50, "-d", 0.3, *arguments)
        self.pid = int(guest.run(f": >/tmp/watched; {command} >/tmp/watched & echo $!").stdout)

    def reports(self):
        text = self.guest.run("sleep 0.1; cat /tmp/watched").stdout
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def wait_for(self, condition, what):
        """The next report that meets the condition."""
        seen = len(self.reports())
        return wait_for(lambda: next(filter(condition, self.reports()[seen:]), None), what)


def cpu1(report, event):
    return rows(report).get("CPU1", {"events": {}})["events"].get(event)


@pytest.mark.parametrize("starts_online", [True, False])
def test_a_cpu_goes_offline_and_returns(x86, starts_online):
    x86.run(f"echo {int(starts_online)} >{CPU1}")
    watcher = Watcher(x86, "--per-cpu", "-s", "cpu,comm")
    try:
        watcher.wait_for(rows, "a first report")
        x86.run(f"echo 0 >{CPU1}")
        gone = watcher.wait_for(lambda report: cpu1(report, "page-faults") is None, "CPU1 to go")
        assert rows(gone)["CPU0"]["events"]["page-faults"] is not None
        x86.run(f"echo 1 >{CPU1}")
        watcher.wait_for(lambda report: cpu1(report, "page-faults") is not None, "CPU1 to return")
        # This time it is back before a refresh can find it missing.
        x86.run(f"echo 0 >{CPU1}; echo 1 >{CPU1}")
        for _ in range(2):
            watcher.wait_for(lambda report: cpu1(report, "page-faults") is not None, "CPU1 again")
        seen = len(watcher.reports())
        x86.run(quote("taskset", "-c", 1, *faults_command(x86)))
        for _ in range(2):
            watcher.wait_for(rows, "the last faults")
    finally:
        x86.run(f"kill {watcher.pid}; echo 1 >{CPU1}")
    after = watcher.reports()[seen:]
    assert 6 * PAGES <= measured(sum(cpu1(report, "page-faults") for report in after)) < 10 * PAGES
    assert (
        measured(
            sum(share(report, "samples", cpu=1, comm="worker3") for report in after),
            may_be_zero=True,
        )
        > 0
    )


def test_a_task_is_counted_on_a_cpu_that_it_has_never_had(x86):
    x86.run(f"echo 0 >{CPU1}")
    script = f"echo 1 >{CPU1}; sleep 1; {quote('taskset', '-c', 1, *faults_command(x86))}"
    report = x86.summary("--per-cpu", "-d", 0.2, "--", "sh", "-c", script)
    assert measured(cpu1(report, "page-faults")) == approx(6 * PAGES, rel=0.1)


@pytest.fixture
def paranoid(x86):
    yield lambda level: x86.run(f"sysctl kernel.perf_event_paranoid={level}")
    x86.run("sysctl kernel.perf_event_paranoid=3")


def test_paranoid_3_names_the_way_out(x86):
    refusal = x86.run(quote(x86.ptop, "-b", "-n", 1), user="user", status=1).stderr
    assert "perf_event_paranoid" in refusal


@pytest.mark.parametrize("level", [2, 1])
def test_paranoid_2_and_1_count_one_s_own_tasks(x86, paranoid, level):
    paranoid(level)
    report = x86.summary("--per-thread", "--", *faults_command(x86), user="user")
    assert "known_faults" in by_comm(report, "page-faults")
    assert measured(total(report, "page-faults")) == approx(6 * PAGES, rel=0.02)
    switches = total(report, "context-switches")
    assert switches is None if level == 2 else switches > 0
    assert (share(report, dso="[kernel]") > 0) == (level == 1)


@pytest.mark.parametrize("level", [2, 0, -1])
def test_paranoid_0_opens_the_whole_system(x86, paranoid, level):
    paranoid(level)
    load = x86.start("taskset", "-c", 1, x86.workload("split.c"))
    report = x86.summary("--per-cpu", "-s", "comm", "-d", 0.5, "-n", 1, user="user")
    x86.run(f"kill {load}")
    if level == 2:
        assert share(report, comm="split") == 0 and report["notices"]
    else:
        assert share(report, comm="split") > 0 and total(report, "context-switches") > 0
        assert measured(rows(report)["CPU1"]["metrics"]["busy"]) > 90
