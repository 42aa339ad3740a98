"""Where things are."""

import os
from pathlib import Path

import pytest

from support.skips import NO_SHARED_DATA

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PTOP_BUILD", ROOT / "build"))
PTOP = Path(os.environ.get("PTOP", BUILD / "ptop"))
WORKLOADS = ROOT / "tests" / "workloads"


def shared_data(folder):
    """A folder of real files from other machines. They are not part of the project."""
    path = Path(os.environ.get("PTOP_SHARED_DATA", ROOT.parent / "shared" / "data")) / folder
    if not path.is_dir():
        pytest.skip(NO_SHARED_DATA)
    return path
