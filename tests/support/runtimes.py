"""The versions of Python, Java and node that tests run: the system's, and conda-forge's."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.conditions import need_program
from support.paths import ROOT
from support.skips import NO_MICROMAMBA

SYSTEM = "system"
# By conda-forge's name: the program, the version that always runs, and the whole table.
RUNTIMES = {
    "python": ("python3", "3.13", ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]),
    "openjdk": ("java", "25", ["11", "17", "21", "25"]),
    "nodejs": ("node", "24", ["20", "22", "24"]),
}
FOLDER = Path(os.environ.get("PTOP_RUNTIMES", ROOT / "build" / "runtimes"))


def versions(package):
    """For parametrize."""
    _, usual, table = RUNTIMES[package]
    return [SYSTEM, *(table if os.environ.get("PTOP_ALL_RUNTIMES") else [usual])]


def other_version(package, version):
    """Installs it if need be, and gives its prefix."""
    prefix = FOLDER / f"{package}-{version}"
    FOLDER.mkdir(parents=True, exist_ok=True)
    # Suites may run side by side.
    with open(FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "bin").is_dir():
            if not shutil.which("micromamba"):
                pytest.skip(NO_MICROMAMBA)
            command = ["micromamba", "create", "-qy", "-c", "conda-forge"]
            subprocess.run([*command, "-p", prefix, f"{package}={version}"], check=True)
    return prefix


def runtime_program(package, version, name=None):
    """The path of its main program, or of another such as javac."""
    name = name or RUNTIMES[package][0]
    if version != SYSTEM:
        return other_version(package, version) / "bin" / name
    # A version manager's shim may come first on the PATH.
    packaged = Path("/usr/bin") / name
    return packaged if packaged.exists() else Path(need_program(name))
