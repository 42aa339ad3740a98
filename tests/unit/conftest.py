"""Runs each cmocka program, built under ASan and UBSan, and reports its cases one by one."""

import functools
import os
import re
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.paths import BUILD, ROOT
from support.sanitizers import environment, take_reports

_head_start = None


def start_build(*launcher, **options):
    command = f"exec {os.environ['PTOP_UNIT_BUILD']} -j{os.cpu_count()}"
    env = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    options.update(cwd=ROOT, env=env, stderr=subprocess.STDOUT, text=True)
    return subprocess.Popen([*launcher, "sh", "-c", command], preexec_fn=os.setpgrp, **options)


def pytest_collection_finish(session):
    """The tests that come first mostly wait, so the build gets the CPU time that they leave."""
    global _head_start
    if "PTOP_UNIT_BUILD" in os.environ and any(isinstance(item, Case) for item in session.items):
        _head_start = start_build("chrt", "--idle", "0", stdout=subprocess.DEVNULL)


def pytest_unconfigure():
    stop_head_start()


def stop_head_start():
    if _head_start and _head_start.poll() is None:
        os.killpg(_head_start.pid, signal.SIGTERM)
        _head_start.wait()


@functools.cache
def build_errors():
    """Finishes the build at the usual priority, since a busy machine may leave it no idle time."""
    if not _head_start:
        return None
    stop_head_start()
    build = start_build(stdout=subprocess.PIPE)
    output = build.communicate()[0]
    return build.returncode and f"make failed:\n{output}"


def run_program(name):
    """The finished process, and what the sanitizers reported."""
    program = BUILD / "asan" / "tests" / "unit" / name
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o1733)
        env = {**os.environ, **environment(f"log_path={folder}/report")}
        result = subprocess.run([program], cwd=ROOT, env=env, timeout=300, **pipes)
        return result, take_reports(Path(folder))


@functools.cache
def start_programs(session):
    """Runs them side by side, and gives the future of each."""
    programs = dict.fromkeys(item.parent for item in session.items if isinstance(item, Case))
    pool = ThreadPoolExecutor(os.cpu_count())
    return {program: pool.submit(run_program, program.path.stem) for program in programs}


def pytest_collect_file(parent, file_path):
    if file_path.name.endswith("_test.c"):
        return Program.from_parent(parent, path=file_path)


if pytest.__version__.startswith("6."):  # Debian 11 and Ubuntu 22.04

    def pytest_collect_file(parent, path):  # noqa: F811
        if path.basename.endswith("_test.c"):
            program = Program.from_parent(parent, fspath=path)
            program.path = Path(path)
            return program


class Program(pytest.File):
    def collect(self):
        for name in re.findall(r"cmocka_unit_test\w*\(\s*(\w+)", self.path.read_text()):
            yield Case.from_parent(self, name=name)

    def setup(self):
        if build_errors():
            pytest.exit(build_errors(), 1)
        self.result, self.reports = start_programs(self.session)[self].result()


class Case(pytest.Item):
    def runtest(self):
        result, reports = self.parent.result, self.parent.reports
        if f"[  SKIPPED ] {self.name}\n" in result.stdout:
            pytest.skip("needs what this build or machine lacks")
        passed = f"[       OK ] {self.name}\n" in result.stdout
        # A leak fails the program but no case, so then it fails them all.
        unexplained = (result.returncode or reports) and "[  FAILED  ]" not in result.stdout
        if not passed or unexplained:
            pytest.fail(result.stdout + reports, pytrace=False)

    def reportinfo(self):
        return self.parent.path, 0, self.name
