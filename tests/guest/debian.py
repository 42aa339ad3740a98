"""Kernels and arm64 libraries from apt's own sources, unpacked into a cache and never installed."""

import fcntl
import functools
import os
import re
import shutil
import subprocess
import tempfile
import zlib
from pathlib import Path

import pytest

from support.paths import ROOT

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ptop"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# The release that has it, unless that is this machine's, and the package that depends on it.
KERNELS = {
    "5.10": ("bullseye", "linux-image-{}"),
    "6.1": (None, "linux-image-{}"),
    "6.12": (None, "linux-image-6.12-{}"),
}


def cached(name, fill):
    """A folder of the cache. If it is missing, fill(folder) makes it, for one process at a time."""
    CACHE.mkdir(parents=True, exist_ok=True)
    folder, partial = CACHE / name, CACHE / f"{name}.partial"
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder


class Apt:
    """apt with a state of its own, in which nothing is installed. It needs no rights."""

    def __init__(self, architecture, release):
        self.folder = tempfile.TemporaryDirectory(prefix="ptop-apt-")
        state = Path(self.folder.name)
        self.archives = state / "archives"
        for folder in state / "lists", self.archives:
            (folder / "partial").mkdir(parents=True)
        (state / "status").touch()
        self.settings = [
            f"-oDir::State={state}",
            f"-oDir::State::status={state}/status",
            f"-oDir::Cache={state}",
            f"-oAPT::Architecture={architecture}",
            f"-oAPT::Architectures={architecture}",
            "-oAPT::Install-Recommends=false",
            "-oAcquire::Languages=none",
            "-oDebug::NoLocking=true",
        ]
        if release:
            sources = state / "sources.list"
            sources.write_text(f"deb [signed-by={KEYRING}] {mirror()} {release} main\n")
            self.settings += [f"-oDir::Etc::SourceList={sources}", "-oDir::Etc::SourceParts=-"]
        self.run("apt-get", "update")

    def run(self, tool, *arguments):
        command = [tool, "-q", *self.settings, *arguments]
        result = subprocess.run(command, cwd=self.archives, capture_output=True, text=True)
        if result.returncode:
            pytest.skip(f"needs Debian's packages: {tool} {arguments[0]}: {result.stderr}")
        return result.stdout

    def dependency(self, package, pattern):
        return re.search(f"Depends: ({pattern})\n", self.run("apt-cache", "depends", package))[1]

    def unpack_downloads(self, folder):
        for archive in self.archives.glob("*.deb"):
            subprocess.run(["dpkg", "-x", archive, folder], check=True)
            archive.unlink()


apt = functools.cache(Apt)


def mirror():
    """Where this machine gets Debian from."""
    query = "indextargets", "--format=$(REPO_URI)", "Label: Debian", "Created-By: Packages"
    found = apt("amd64", None).run("apt-get", *query).split()
    return found[0] if found else pytest.skip("needs Debian among apt's sources")


def kernel(version, architecture):
    """The folder of an unpacked kernel package."""

    def fetch(folder):
        release, package = KERNELS[version]
        source = apt(architecture, release)
        image = source.dependency(package.format(architecture), r"linux-image-\S+")
        source.run("apt-get", "download", image)
        source.unpack_downloads(folder)

    return cached(f"linux-{version}-{architecture}", fetch)


def oldest_headers():
    """The include folders of the oldest kernel."""

    def fetch(folder):
        source = apt("amd64", KERNELS["5.10"][0])
        source.run("apt-get", "download", "linux-libc-dev")
        source.unpack_downloads(folder)

    include = cached("headers-5.10-amd64", fetch) / "usr" / "include"
    return include, include / "x86_64-linux-gnu"


def arm64_musl():
    """The folder of musl's unpacked headers and libraries."""

    def fetch(folder):
        source = apt("arm64", None)
        source.run("apt-get", "download", "musl-dev")
        source.unpack_downloads(folder)

    return cached("musl-arm64", fetch) / "usr"


def arm64_sysroot():
    """busybox, and the libraries that ptop and the workloads are built against."""
    needed = re.findall(r"\S+-dev\b", (ROOT / ".ci" / "packages" / "build.txt").read_text())
    libraries = [name for name in needed if "libzy" not in name]

    def fetch(folder):
        source = apt("arm64", None)
        runtime = source.dependency(source.dependency("g++", r"g\+\+-\d+"), r"libstdc\S+-dev")
        packages = ["busybox-static", runtime, *libraries]
        source.run("apt-get", "install", "--download-only", "-y", *packages)
        source.unpack_downloads(folder)
        for link in folder.rglob("*"):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(folder / target.relative_to("/"), link.parent))

    return cached(f"sysroot-arm64-{zlib.crc32(' '.join(libraries).encode()):08x}", fetch)
