"""A clone of the project that the packaging tests build in and then remove."""

import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from support.paths import ROOT

# A maintainer's own flags, which the build must honour. They also halve its time.
FLAGS = ["CFLAGS=-O1 -fstack-protector-strong -D_FORTIFY_SOURCE=2"]


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)


@pytest.fixture(scope="session")
def products(tmp_path_factory):
    """What a fresh clone installs, packs and links, with the clone itself gone."""
    out = tmp_path_factory.mktemp("products")
    clone, staged, removed = out / "clone", out / "with a blank", out / "removed"
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    git(out, "clone", ROOT.as_uri(), clone)

    def make(*arguments):
        command = ["make", f"-j{os.cpu_count()}", *FLAGS, *arguments]
        subprocess.run(command, cwd=clone, env=environment, check=True, umask=0o077)

    make("install", f"DESTDIR={staged}", "PREFIX=/opt/ptop")
    make("install", f"DESTDIR={removed}")
    make("uninstall", f"DESTDIR={removed}")
    make("deb")
    make("static", "CFLAGS=-O0")
    (deb,) = clone.glob("build/ptop_*.deb")
    kept = {"deb": shutil.move(deb, out), "static": shutil.move(clone / "build/ptop-static", out)}
    shutil.rmtree(clone)
    return SimpleNamespace(prefix=staged / "opt/ptop", removed=removed, **kept)
