"""Fixtures for every suite."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile

import pytest

pytest_plugins = [
    f"support.{name}" for name in ("noise", "pmu", "sanitizers", "skips", "background")
]
pytest.register_assert_rewrite("support")

from support.paths import PTOP  # noqa: E402
from support.sanitizers import is_sanitized  # noqa: E402

CRASHES = signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE, signal.SIGILL


def pytest_configure():
    """What nohup or a background shell ignores, children would too. A handler ends at exec."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def runs_ptop(process):
    return any(os.path.basename(word) == PTOP.name for word in process.args)


def ask_to_exit(process):
    """A process that is killed is not searched for leaks, and its report may be cut short."""
    for pipe in process.stdout, process.stderr:
        if pipe:
            pipe.close()
    process.terminate()
    process.send_signal(signal.SIGCONT)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(10)


@pytest.fixture
def spawn():
    """Starts processes that end with the test, their children too. No ptop may have crashed."""
    started = []

    def start(*command, **options):
        options.setdefault("stdin", subprocess.DEVNULL)
        started.append(subprocess.Popen(list(map(str, command)), start_new_session=True, **options))
        return started[-1]

    yield start
    ptops = list(filter(runs_ptop, started))
    if is_sanitized():
        for process in ptops:
            ask_to_exit(process)
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(BrokenPipeError), process:
            pass
    assert not [process for process in ptops if -process.returncode in CRASHES]


@pytest.fixture
def public():
    """Copies a program to where any user may run it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield lambda program: shutil.copy(program, folder)
