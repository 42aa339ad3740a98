"""Cgroups with a limit on CPU time or memory, in whichever hierarchy has that controller."""

import os
from pathlib import Path

import pytest

from support.cgroups import Cgroup, unified_root


def v1_root(controller):
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, folder, kind, options, *_ = line.split()
        if kind == "cgroup" and controller in options.split(","):
            return Path(folder)


def own_v1_path(controller):
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return next(path for _, names, path in lines if controller in names.split(","))


def _limited(controller, prefix, v1_settings, v2_settings):
    if root := v1_root(controller):
        # Below our own, so that its limits still hold.
        parent, settings = own_v1_path(controller), v1_settings
    else:
        root, parent, settings = unified_root(), "/", v2_settings
    folder = root / parent.lstrip("/")
    if not os.access(folder, os.W_OK) or not (
        settings is v1_settings
        or controller in (folder / "cgroup.subtree_control").read_text().split()
    ):
        pytest.skip(f"needs the {controller} controller of cgroups")
    cgroup = Cgroup(prefix, root, parent)
    for name, value in settings.items():
        (cgroup.folder / name).write_text(str(value))
    return cgroup


def with_quota(cpus, prefix="quota-"):
    """As Cgroup."""
    quota = int(cpus * 100000)
    return _limited("cpu", prefix, {"cpu.cfs_quota_us": quota}, {"cpu.max": f"{quota} 100000"})


def with_memory(megabytes, prefix="memory-"):
    """As Cgroup."""
    limit = megabytes << 20
    return _limited("memory", prefix, {"memory.limit_in_bytes": limit}, {"memory.max": limit})
