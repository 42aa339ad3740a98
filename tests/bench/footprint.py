"""What a running ptop holds, with its children: memory, descriptors, BPF maps and rings."""

import contextlib
import re
from pathlib import Path

from bench.measure import figure


def kilobytes(path, *fields):
    text = Path(path).read_text()
    return sum(int(re.search(rf"^{field}:\s*(\d+)", text, re.M)[1]) for field in fields)


def children(pid, cgroup):
    """The cgroup holds nothing else."""
    return set(cgroup.members("cgroup.procs")) - {str(pid)}


def children_resident(pid, cgroup):
    """Megabytes: without the pages that they share with their parent, and with them."""
    once = for_each = 0
    for child in children(pid, cgroup):
        with contextlib.suppress(OSError, TypeError):
            rollup = f"/proc/{child}/smaps_rollup"
            once += kilobytes(rollup, "Private_Clean", "Private_Dirty") / 1024
            for_each += kilobytes(rollup, "Rss") / 1024
    return once, for_each


def bpf_maps(pid):
    """The megabytes of each, by its id. Linux 6.4 and later count the entries that are in use."""
    maps = {}
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            if found := re.search(r"memlock:\s*(\d+).*map_id:\s*(\d+)", info.read_text(), re.S):
                maps[found[2]] = int(found[1]) / 2**20
    return maps


def mapped(pid, name):
    ranges = re.findall(rf"^(\w+)-(\w+) .*{name}", Path(f"/proc/{pid}/maps").read_text(), re.M)
    return sum(int(end, 16) - int(start, 16) for start, end in ranges) / 2**20


def kernel_memory(pid):
    return {
        "BPF maps and rings": sum(bpf_maps(pid).values()),
        "perf rings": mapped(pid, "perf_event"),
    }


def show_kernel_memory(pid):
    for label, size in kernel_memory(pid).items():
        figure(label, size, "MB")
