"""Fixtures for every suite."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile

import pytest


def pytest_configure():
    """What nohup or a background shell ignores, children would too. A handler ends at exec."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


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


@pytest.fixture
def public():
    """Copies a program to where any user may run it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield lambda program: shutil.copy(program, folder)
