"""Findings that need idle CPUs, cgroup v2, or a machine that may be hurt, with healthy twins."""

import pytest

from guest.machine import on_one_kernel, quote
from support.conditions import wait_for
from support.findings import Findings
from support.noise import measured

CGROUPS = "/sys/fs/cgroup"


class Scene:
    """A guest that ptop watches as a whole."""

    def __init__(self, guest):
        self.guest, self.pids, self.cgroups = guest, [], []
        guest.run(f"echo +cpu +memory >{CGROUPS}/cgroup.subtree_control; : >/tmp/findings")
        watching = quote(guest.ptop, "--json", "-F", 49, "-E", 1, "--no-interpreters")
        self.ptop = self.start("sh", "-c", f"exec {watching} >/tmp/findings")
        self.reports = Findings(
            lambda: guest.run("/bb/cat /tmp/findings; /bb/usleep 300000").stdout
        )
        self.reports.skip()

    def start(self, *command):
        self.pids.append(self.guest.start(*command))
        return self.pids[-1]

    def cgroup(self, name, **settings):
        self.cgroups.append(f"{CGROUPS}/{name}")
        lines = [f"mkdir {CGROUPS}/{name}"]
        lines += [
            f"echo {value} >{CGROUPS}/{name}/{file.replace('_', '.', 1)}"
            for file, value in settings.items()
        ]
        self.guest.run("\n".join(lines))

    def plant(self, *arguments, cgroup="", cpus="0-1"):
        command = quote("taskset", "-c", cpus, self.guest.workload("trouble.c"), *arguments)
        script = f"echo 0 >{CGROUPS}/{cgroup}/cgroup.procs; exec {command} </etc/passwd"
        return self.start("sh", "-c", script)

    def end(self, *pids):
        self.guest.run(f"kill -9 {quote(*pids)} || :")

    def close(self):
        self.end(*self.pids)
        for folder in reversed(self.cgroups):
            wait_for(lambda: not self.guest.run(f"rmdir {folder}", status=None).returncode, folder)
        self.guest.run(f"echo -cpu -memory >{CGROUPS}/cgroup.subtree_control")


@pytest.fixture
def scene(x86):
    scene = Scene(x86)
    yield scene
    scene.close()


def test_limits_of_cgroup_v2(scene):
    reports = scene.reports
    scene.cgroup("slice", cpu_max="'10000 100000'", cgroup_subtree_control="+cpu")
    scene.cgroup("slice/api")
    scene.cgroup("tight", memory_max="24M")
    scene.cgroup("roomy", cpu_max="'150000 100000'", memory_max="96M")
    api = scene.plant("spin", "api", cgroup="slice/api")
    scene.plant("serve", "web", cgroup="roomy")
    scene.plant("eat", "fits", 8, cgroup="roomy")
    victim = scene.plant("eat", "glutton", 48, cgroup="tight")

    kill = reports.first("oom_kill", cgroup="/tight")
    assert kill["text"].startswith(f"glutton ({victim}) was killed for memory in tight")
    throttled = reports.first(
        "throttled", lambda it: it["impact"] > 60 and f"api ({api})" in it["text"], cgroup="/slice"
    )
    assert "its quota of 0.1 CPUs" in throttled["text"]
    assert reports.ever("oom_kill") == [kill]
    assert {finding["cgroup"] for finding in reports.ever("throttled")} == {"/slice"}
    assert not reports.ever("memory_reclaim", cgroup="/roomy")


@on_one_kernel
def test_one_thread_then_a_neighbour_then_two_threads(scene):
    reports = scene.reports
    api = scene.plant("spin", "api", cpus="0")
    alone = reports.first("single_thread", lambda it: "render" in it["text"], pid=api)
    assert alone["text"].startswith(f"api ({api}) fills one CPU with one thread")
    assert not [it for it in reports.ever("cpu_contention", pid=api) if "backup" in it["text"]]

    backup = scene.plant("spin", "backup", 4, cpus="0")
    reports.first(
        "cpu_contention", lambda it: it["impact"] > 60 and "behind backup" in it["text"], pid=api
    )

    # A server that has more threads than CPUs is busy, and no more.
    scene.end(api, backup)
    server = scene.plant("spin", "server", 4)
    reports.skip(3)
    found = [it for report in reports.all() for it in report["findings"] if it["pid"] == server]
    assert measured(len(found), found, may_be_zero=True) == 0
