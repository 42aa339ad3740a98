"""A sanitizer's report fails the test during which it was written, whatever the test checked.

The runtimes write to a folder that any user may write to, and not to standard error, which may be
a pseudo-terminal or a pipe that nobody reads.
"""

import functools
import os
import re
import resource
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from support.paths import PTOP

OPTIONS = {
    "ASAN_OPTIONS": "",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    # At its end, ptop leaves behind the workers that are still busy.
    "TSAN_OPTIONS": "halt_on_error=1:atexit_sleep_ms=0:report_thread_leaks=0",
}
# The runtimes also log harmless notes, as on a thread that ends during the search for leaks.
REPORT = re.compile(r"\w+Sanitizer(:| CHECK| has encountered| failed)|runtime error:")
_folder = None


@functools.cache
def is_sanitized():
    """Whether the ptop under test is built with ASan or TSan."""
    return PTOP.exists() and re.search(rb"__[at]san_init", PTOP.read_bytes()) is not None


def environment(*options):
    """The variables that an environment of a test's own must keep, with these options added."""
    return {name: ":".join([os.environ[name], *options]) for name in OPTIONS}


def cap_memory(size):
    """For a preexec_fn. A sanitizer's shadow memory alone is past any such cap."""
    if not is_sanitized():
        resource.setrlimit(resource.RLIMIT_DATA, (size, size))


def take_reports(folder=None):
    """The text of those that were written since the last call."""
    texts = []
    for path in sorted((folder or _folder).iterdir()):
        texts.append(path.read_text(errors="replace"))
        path.unlink()
    return "".join(filter(REPORT.search, texts))


def _check_environment(event, arguments):
    if event == "subprocess.Popen":
        _, command, _, variables = arguments
        if variables is not None and any(str(PTOP) in str(word) for word in command):
            assert OPTIONS.keys() <= variables.keys(), "env lacks sanitizers.environment()"


def pytest_configure():
    global _folder
    _folder = Path(tempfile.mkdtemp(prefix="ptop-sanitizers-"))
    _folder.chmod(0o1733)
    for name, options in OPTIONS.items():
        os.environ[name] = f"{options}:{os.environ.get(name, '')}:log_path={_folder}/report"
    sys.addaudithook(_check_environment)
    is_sanitized()  # now, and not between a fork and its exec


def pytest_collection_modifyitems(config, items):
    excused = [item for item in items if is_sanitized() and item.get_closest_marker("unsanitized")]
    config.hook.pytest_deselected(items=excused)
    items[:] = [item for item in items if item not in excused]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    report = (yield).get_result()
    # By then the test's processes have ended, so their reports are whole.
    if call.when == "teardown" and (text := take_reports()):
        report.outcome, report.longrepr = "failed", f"{text}\n{report.longreprtext}"


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    if text := take_reports():
        print(f"\nA sanitizer reported after the last test:\n{text}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_unconfigure():
    shutil.rmtree(_folder)
