"""Tests that are marked `background` run one by one in a child, beside the rest.

It is for those that mostly wait or measure nothing. Their results come last.
"""

import os
import pickle
import tempfile
import traceback

import pytest

from support import noise
from support.sanitizers import is_sanitized

_items = []
_results = {}


def _run_all(config, output):
    results = {}
    for item, following in zip(_items, [*_items[1:], None]):
        results[item.nodeid] = [
            config.hook.pytest_report_to_serializable(config=config, report=report)
            for report in noise.run_attempts(item, following)
        ]
    pickle.dump((results, noise.reruns), output)
    output.flush()


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session):
    global _child, _output
    # A sanitizer's report belongs to whichever test is running.
    if is_sanitized() or session.config.option.collectonly:
        return
    marked = [item for item in session.items if item.get_closest_marker("background")]
    others = [item for item in session.items if item not in marked]
    if not marked or not others:
        return
    _items[:], session.items[:] = marked, others + marked
    _output = tempfile.TemporaryFile()
    # Both must use the same folder, or each would count the other's as an old one.
    session.config._tmp_path_factory.getbasetemp()
    if not (_child := os.fork()):
        try:
            _run_all(session.config, _output)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)


def reports_of(item):
    """None unless it runs in the background."""
    if item not in _items:
        return None
    if not _results:
        os.waitpid(_child, 0)
        _output.seek(0)
        results, reruns = pickle.load(_output)
        _results.update(results)
        noise.reruns.extend(reruns)
    restore = item.config.hook.pytest_report_from_serializable
    return [restore(config=item.config, data=data) for data in _results[item.nodeid]]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    if reports := reports_of(item):
        return noise.log_reports(item, lambda: reports)
