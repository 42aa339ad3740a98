"""Waiting for things, and doing without them."""

import os
import shutil
import time

import pytest


def wait_for(condition, what, timeout=60):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def unavailable(reason):
    """Skips the test. CI has everything, so there it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need_root():
    if os.geteuid() != 0:
        unavailable("needs root")


def need_program(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if not path:
        unavailable(f"needs {name}")
    return path
