"""Reruns, for measured figures alone.

    assert measured(share(report, symbol="hot_a")) == approx(70, abs=5)

A busy machine can push such a figure out of its bounds, so the comparison raises Noise, and a test
whose only failure is Noise runs again. Nothing else does: no crash, name, exit status or timeout.
"""

import functools
import operator

import pytest
from _pytest.runner import runtestprotocol

ATTEMPTS = 3
reruns = []
_shared_runs = []


class Noise(AssertionError):
    """A measured figure is out of its bounds."""


def _comparison(holds, sign):
    def compare(figure, bound):
        __tracebackhide__ = True
        if not holds(figure.value, bound):
            raise figure.failure(f"measured {figure.value}, not {sign} {bound}\n{figure.context}")
        return True

    return compare


class measured:
    """A figure that raises when a comparison is false, so do not put it under `or` or `not`.

    None or zero means that a row or a name is missing, which is an ordinary failure. Pass
    `may_be_zero` where a busy machine can leave a row with no samples at all.
    """

    def __init__(self, value, context="", may_be_zero=False):
        self.value, self.context = value, context
        self.failure = Noise if value or (may_be_zero and value == 0) else AssertionError

    __eq__ = _comparison(operator.eq, "==")
    __lt__ = _comparison(operator.lt, "<")
    __le__ = _comparison(operator.le, "<=")
    __gt__ = _comparison(operator.gt, ">")
    __ge__ = _comparison(operator.ge, ">=")


def shared_run(function):
    """Caches a measurement that several tests read. A rerun measures again."""
    _shared_runs.append(functools.cache(function))
    return _shared_runs[-1]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    report = (yield).get_result()
    report.is_noise = call.excinfo is not None and call.excinfo.errisinstance(Noise)


def run_attempts(item, nextitem):
    """The reports of the last attempt."""
    for attempt in range(1, ATTEMPTS + 1):
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        *before, teardown = reports
        if attempt == ATTEMPTS or not before[-1].is_noise or teardown.failed:
            return reports
        reason = before[-1].longrepr.reprcrash.message.splitlines()[0].partition(": ")[2]
        reruns.append(f"RERUN {item.nodeid} - {reason}")
        for run in _shared_runs:
            run.cache_clear()


def log_reports(item, make_reports):
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in make_reports():
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_runtest_protocol(item, nextitem):
    return log_reports(item, lambda: run_attempts(item, nextitem))


def pytest_terminal_summary(terminalreporter):
    for line in reruns:
        terminalreporter.line(line)
