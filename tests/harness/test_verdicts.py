"""What runs again and what fails, seen by running pytest on planted tests."""

import os
import subprocess
import sys

import pytest

from support.conditions import need_root
from support.paths import ROOT

pytestmark = pytest.mark.background

PREAMBLE = """
import os, subprocess, pytest
from support import skips
from support.noise import measured, shared_run
from support.terminal import Terminal
from support.watching import as_user

def attempt():
    with open("attempts", "a") as file:
        file.write("x")
    return os.path.getsize("attempts")

shared_attempt = shared_run(attempt)

def test_bystander():
    pass
"""
FAULTY = """
#include <pthread.h>
#include <stdlib.h>
int shared = 1 << 30;
char *volatile block;
void *bump(void *unused) { shared++; return unused; }
int main(int argc, char **argv)
{
    pthread_t threads[2];
    switch (argv[1][0]) {
    case 'f': block = malloc(1); free(block); return *block;
    case 'o': return shared * argc;
    case 'l': for (int i = 0; i < 9; i++) block = malloc(1); return 0;
    case 'r':
        for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, bump, NULL);
        for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    }
}
"""


@pytest.fixture
def verdict(tmp_path):
    """Of a test with these lines: whether the run passed, the attempts, and the output."""

    def run(*lines, ci="true", mark=""):
        body = "".join(f"    {line}\n" for line in lines)
        planted = f"{PREAMBLE}{mark}\ndef test_planted(spawn):\n{body}"
        (tmp_path / "test_planted.py").write_text(planted)
        (tmp_path / "attempts").touch()
        settings = {"CI": ci, "PYTHONPATH": ROOT / "tests", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        result = subprocess.run(
            [sys.executable, "-B", "-m", "pytest", "-p", "conftest", "--assert=plain"],
            cwd=tmp_path,
            env={**os.environ, **settings},
            stdout=subprocess.PIPE,
            text=True,
        )
        assert result.returncode in (0, 1), result.stdout
        return result.returncode == 0, (tmp_path / "attempts").stat().st_size, result.stdout

    return run


@pytest.mark.parametrize(
    "line, passes, attempts",
    [
        ("assert measured(attempt()) == 2", True, 2),
        ("assert 1 < measured(shared_attempt()) < 3", True, 2),
        ("assert measured(attempt() - 1, may_be_zero=True) > 0", True, 2),
        ("assert measured(attempt()) > 9", False, 3),
        ("assert measured(attempt() - 1) > 0", False, 1),
        ("assert attempt() == 2", False, 1),
        ("spawn('sh', '-c', 'kill -ILL $$', 'ptop').wait(); measured(attempt()) == 2", False, 1),
    ],
)
def test_only_a_measured_figure_gets_a_rerun(verdict, line, passes, attempts):
    *outcome, output = verdict(line)
    assert outcome == [passes, attempts], output
    assert output.count("RERUN test_planted.py::test_planted - measured") == attempts - 1


def test_in_the_background_a_test_still_reruns_and_fails(verdict):
    *outcome, output = verdict("assert measured(attempt()) > 9", mark="@pytest.mark.background")
    assert outcome == [False, 3] and output.count("RERUN") == 2, output
    assert "1 failed, 1 passed" in output


@pytest.mark.parametrize(
    "line, ci, passes",
    [
        ("pytest.skip('needs luck')", "", True),
        ("pytest.skip('needs luck')", "true", False),
        ("pytest.xfail('known')", "true", False),
        ("pytest.skip(skips.NO_SHARED_DATA)", "true", True),
    ],
)
def test_in_ci_only_a_declared_skip_passes(verdict, line, ci, passes):
    assert verdict(line, ci=ci)[0] == passes


@pytest.fixture
def faulty(tmp_path, public):
    """Builds it as the Makefile links a sanitized ptop."""

    def build(sanitize):
        source, program = tmp_path / "faulty.c", tmp_path / "faulty"
        source.write_text(FAULTY)
        rule = f"--eval=faulty: ; $(LINK) -w -o {program} {source}"
        command = ["make", "-sC", ROOT, rule, f"SANITIZE={sanitize}", "CFLAGS=-O0", "faulty"]
        subprocess.run(command, env={"PATH": os.environ["PATH"]}, check=True)
        return public(program)

    return build


@pytest.mark.parametrize(
    "sanitize, fault, words",
    [
        ("address,undefined", "free", "heap-use-after-free"),
        ("address,undefined", "overflow", "signed integer overflow"),
        ("address,undefined", "leak", "detected memory leaks"),
        ("thread", "race", "data race"),
    ],
)
def test_a_report_fails_a_test_that_passed(verdict, faulty, sanitize, fault, words):
    need_root()
    command = f"[*as_user(54321), {faulty(sanitize)!r}, {fault!r}]"
    passed, _, output = verdict(f"with Terminal({command}) as screen: screen.wait_exit()")
    assert not passed and words in output.partition("teardown of test_planted")[2], output
    assert "teardown of test_bystander" not in output


def test_a_report_is_not_lost_to_a_clean_rerun(verdict, faulty):
    passed, attempts, output = verdict(
        f"if attempt() == 1: subprocess.run([{faulty('address,undefined')!r}, 'free'])",
        "assert measured(os.path.getsize('attempts')) == 2",
    )
    assert (passed, attempts) == (False, 1) and "heap-use-after-free" in output
