"""Screen tests watch only programs of their own."""

import contextlib

import pytest

from screen.driver import Panes
from support.conditions import need_perf_events
from support.paths import PTOP
from support.workloads import workload

QUICK = ["-d", "0.2", "-F", "1999"]


@pytest.fixture
def ptop():
    """Starts ptop with quick refreshes. At the end it must still be able to quit cleanly.

    It reads no signals unless asked: a busy machine's findings would come and go on the screen.
    """
    need_perf_events()
    started = []
    with contextlib.ExitStack() as stack:

        def start(*arguments, quick=True, signals=False, **options):
            command = [PTOP, *QUICK * quick, *["--no-signals"] * (not signals), *arguments]
            started.append(stack.enter_context(Panes(command, **options)))
            return started[-1]

        yield start
        for screen in started:
            if not screen.exit_awaited and screen.fd >= 0:
                screen.process.terminate()
                assert screen.wait_exit() == 0, screen.output[-4000:].decode(errors="replace")


@pytest.fixture
def watch(ptop, spawn):
    """Starts a workload, and ptop on it. The workload's process is the screen's `target`."""

    def start(source, *arguments, until, passing=(), **options):
        target = spawn(workload(source), *passing)
        screen = ptop("-p", target.pid, *arguments, **options)
        screen.target = target
        screen.wait_for(until)
        return screen

    return start


@pytest.fixture
def mixed(watch):
    """Two threads in three DSOs, frozen, with every row in sight."""
    screen = watch("mixed.c", until="own_rest", columns=110, lines=44)
    screen.wait_until(
        lambda: screen.row("Symbols", "memfrob") and screen.row("DSOs", "[kernel]"), "every DSO"
    )
    screen.wait_gone("loading")
    screen.wait_until(lambda: screen.share("Symbols", "own_work") > 35, "enough samples")
    screen.freeze()
    return screen
