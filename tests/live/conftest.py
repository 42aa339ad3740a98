"""Live tests sample real programs, so they all need perf events."""

import pytest

from support.conditions import need_perf_events


@pytest.fixture(autouse=True)
def perf_events():
    need_perf_events()
