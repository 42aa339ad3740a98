"""Fixtures for every suite."""

import contextlib
import os
import signal
import subprocess

import pytest


@pytest.fixture
def spawn():
    """Starts processes that end with the test, their children too."""
    started = []

    def start(*command, **options):
        options.setdefault("stdin", subprocess.DEVNULL)
        started.append(subprocess.Popen(list(map(str, command)), start_new_session=True, **options))
        return started[-1]

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(BrokenPipeError), process:
            pass
