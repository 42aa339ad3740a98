"""A clone of the project that the packaging tests build in and then remove."""

import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from support.building import OPTIONAL_HEADERS, hide_headers, run_make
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
    git(out, "clone", ROOT.as_uri(), clone)
    (clone / "build").mkdir()
    (clone / "build/packages").symlink_to(ROOT / "build/packages")

    def make(*arguments):
        result = run_make(clone, f"-j{os.cpu_count()}", *FLAGS, *arguments)
        assert result.returncode == 0, result.stderr
        return result

    # First with no optional part, so all that follows depends on their being added.
    hiding = hide_headers(out / "hidden", *OPTIONAL_HEADERS)
    lean_errors = make(hiding, "ALL_PARTS=", "CXXABI=").stderr
    lean = shutil.copy(clone / "build/ptop", out / "lean")
    make("install", f"DESTDIR={staged}", "PREFIX=/opt/ptop")
    reinstalling = make("install", f"DESTDIR={removed}").stdout
    make("uninstall", f"DESTDIR={removed}")
    make("deb")
    make("static", "CFLAGS=-O0")
    (deb,) = clone.glob("build/ptop_*.deb")
    kept = {"deb": shutil.move(deb, out), "static": shutil.move(clone / "build/ptop-static", out)}
    kept.update(lean=lean, lean_errors=lean_errors, reinstalling=reinstalling)
    shutil.rmtree(clone)
    return SimpleNamespace(prefix=staged / "opt/ptop", removed=removed, **kept)
