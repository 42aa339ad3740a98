"""Live tests sample real programs, so they all need perf events."""

from pathlib import Path

import pytest

from support.conditions import need_perf_events, need_root
from support.paths import PTOP
from support.watching import STRANGER, as_user


@pytest.fixture(autouse=True)
def perf_events():
    need_perf_events()


@pytest.fixture
def stranger(public):
    """Options for `watch` that run ptop as a user with no rights."""
    need_root()
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n":
        pytest.skip("needs kernel.perf_event_paranoid = 2; the guest tests try every level")
    return {"launcher": as_user(STRANGER), "program": public(PTOP)}
