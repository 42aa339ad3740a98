"""Runs each cmocka program, built under ASan and UBSan, and reports its cases one by one."""

import re
import subprocess
from pathlib import Path

import pytest

from support.paths import BUILD, ROOT
from support.sanitizers import take_reports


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
        program = BUILD / "asan" / "tests" / "unit" / self.path.stem
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
        self.result = subprocess.run([program], cwd=ROOT, timeout=300, **pipes)
        self.reports = take_reports()


class Case(pytest.Item):
    def runtest(self):
        result, reports = self.parent.result, self.parent.reports
        passed = f"[       OK ] {self.name}\n" in result.stdout
        # A leak fails the program but no case, so then it fails them all.
        unexplained = (result.returncode or reports) and "[  FAILED  ]" not in result.stdout
        if not passed or unexplained:
            pytest.fail(result.stdout + reports, pytrace=False)

    def reportinfo(self):
        return self.parent.path, 0, self.name
