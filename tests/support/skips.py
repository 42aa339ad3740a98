"""With CI set, a skip fails unless its reason is one of these. CI has everything else."""

import os

import pytest

NO_SHARED_DATA = "needs real files from other machines; set PTOP_SHARED_DATA"
HYBRID_CPU = "on a hybrid CPU perf opens each event several times"
NO_DISK = "the build folder is not on a disk"
NO_MICROMAMBA = "needs micromamba, to install this version"

EXPECTED = NO_SHARED_DATA, HYBRID_CPU, NO_DISK, NO_MICROMAMBA


def _fail_if_unexpected(report):
    if not report.skipped or not os.environ.get("CI"):
        return
    reason = vars(report).pop("wasxfail", None)
    if reason is None:
        reason = report.longrepr[2].removeprefix("Skipped: ")
    if reason not in EXPECTED:
        report.outcome, report.longrepr = "failed", f"unexpected skip in CI: {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    _fail_if_unexpected((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    _fail_if_unexpected((yield).get_result())
