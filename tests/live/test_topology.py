"""`ptop topology` on this machine, on made-up sysfs trees and on copies of real ones."""

import json
import os
import tarfile
from pathlib import Path

import pytest

from support.batch import run
from support.paths import shared_data

MODES = "global per-node per-socket per-die per-cluster per-cache per-core per-cpu".split()
REAL_MACHINES = [
    "arm-A510-A710-A715-X3",
    "ppc64-POWER7-64cpu",
    "s390-lpar-drawer",
    "vmware_fpe",
    "x86_64-64cpu-linux6.2",
    "x86_64-epyc_7451",
]


def from_mask(mask):
    bits = int(mask.replace(",", ""), 16)
    return frozenset(cpu for cpu in range(bits.bit_length()) if bits >> cpu & 1)


def from_list(text):
    ranges = [part.split("-") for part in text.strip().split(",")]
    return frozenset(cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1))


def groups(mode, *arguments):
    output = run("topology", "--json", f"--{mode}", *arguments).stdout
    rows = [json.loads(line) for line in output.splitlines()]
    assert all(from_mask(row["mask"]) == from_list(row["cpus"]) for row in rows)
    assert len({row["id"] for row in rows}) == len(rows)
    return {row["id"]: row["cpus"] for row in rows}


def assert_follows_sibling_lists(root):
    system = Path(root, "sys/devices/system")
    online = from_list((system / "cpu/online").read_text())
    found = {mode: [*map(from_list, groups(mode, "--sysroot", root).values())] for mode in MODES}

    def listed(pattern):
        return {from_mask(path.read_text()) & online for path in system.glob(pattern)} - {
            frozenset()
        }

    for sets in found.values():
        assert sorted(cpu for cpus in sets for cpu in cpus) == sorted(online)
    assert set(found["per-core"]) == listed("cpu/cpu*/topology/thread_siblings")
    assert set(found["per-socket"]) == listed("cpu/cpu*/topology/core_siblings")
    assert set(found["per-node"]) == (listed("node/node*/cpumap") or {online})
    if caches := listed("cpu/cpu*/cache/index*/shared_cpu_map"):
        assert set(found["per-cache"]) == {a for a in caches if not any(a < b for b in caches)}


def test_this_machine():
    assert_follows_sibling_lists("/")
    assert from_list(groups("global")["all"]) >= os.sched_getaffinity(0)


@pytest.mark.parametrize("name", REAL_MACHINES)
def test_real_machines(name, tmp_path):
    with tarfile.open(shared_data("topology") / f"{name}.tar.gz") as archive:
        folders = "/topology/", "/cache/", "/system/node/", "/cpu/online", "/cpu/present"
        wanted = [m for m in archive if m.isfile() and any(part in m.name for part in folders)]
        archive.extractall(tmp_path, wanted)
    assert_follows_sibling_lists(tmp_path / name)


@pytest.fixture
def odd_machine(tmp_path):
    """CPU 2 is offline, node 1 has no CPUs, and no id can be taken at its word."""
    files = {
        "cpu/online": "0-1,3-4",
        "cpu/present": "0-4",
        "node/node0/cpulist": "0-2",
        "node/node1/cpulist": "",
        "node/node16/cpumap": "00000000,00000018",
    }
    for cpu, package, core in (
        (0, "0-1", "0"),
        (1, "0-1", "1"),
        (3, "3-4", "3-4"),
        (4, "3-4", "3-4"),
    ):
        facts = {
            "physical_package_id": -1,
            "package_cpus_list": package,
            "die_id": -1,
            "die_cpus_list": cpu,
            "cluster_id": 65535,
            "cluster_cpus_list": core,
            "core_id": 7,
            "core_cpus_list": core,
        }
        files.update({f"cpu/cpu{cpu}/topology/{name}": value for name, value in facts.items()})
    for name, value in files.items():
        path = tmp_path / "sys/devices/system" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")
    return tmp_path


@pytest.mark.parametrize(
    "mode, expected",
    [
        ("per-node", {"N0": "0-1", "N16": "3-4"}),
        ("per-die", {"S0-D0": "0-1", "S1-D0": "3-4"}),
        ("per-cluster", {"S0-D0-CLS0": "0", "S0-D0-CLS1": "1", "S1-D0-CLS0": "3-4"}),
        ("per-core", {"S0-D0-C0": "0", "S0-D0-C1": "1", "S1-D0-C7": "3-4"}),
        ("per-cpu", {"CPU0": "0", "CPU1": "1", "CPU3": "3", "CPU4": "4"}),
    ],
)
def test_odd_ids(odd_machine, mode, expected):
    assert groups(mode, "--sysroot", odd_machine) == expected


def test_text_opens_by_socket(odd_machine):
    assert run("topology", "--sysroot", odd_machine).stdout.splitlines() == [
        "2 nodes, 2 sockets, 2 dies, 3 cores, 4 CPUs; offline: 2",
        "",
        "socket  CPUs  mask",
        "S0      0-1   3",
        "S1      3-4   18",
    ]


def test_refusals_name_the_cause(tmp_path):
    assert str(tmp_path) in run("topology", "--sysroot", tmp_path, status=1).stderr
    assert "--per-thread" in run("topology", "--per-thread", status=2).stderr
