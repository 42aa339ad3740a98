"""The manual page and both completions keep up with --help."""

import re
import subprocess

import pytest

from support.batch import run
from support.conditions import need_program
from support.paths import PTOP, ROOT
from support.terminal import Terminal

COMMANDS = ["", *re.findall(r"^ +ptop ([a-z]+)", run("--help").stdout, re.M)]
SETUP = {
    "bash": ". /usr/share/bash-completion/bash_completion; . $FOLDER/ptop.bash\n"
    "bind 'set show-all-if-ambiguous on'; bind 'set completion-query-items 0'",
    "zsh": "fpath=($FOLDER $fpath); autoload -U compinit; compinit -u -D\n"
    "LISTMAX=999; unsetopt list_ambiguous",
}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])(--[a-z][a-z-]*|-[A-Za-z])\b", text))


def flags_of(command):
    text = run(*command.split(), "--help").stdout
    return flags_in(" ".join(re.findall(r"^ {2,6}((?:-\w, )?-[\w-]+)", text, re.M)))


@pytest.fixture(params=SETUP)
def shell(request, tmp_path):
    start = {"bash": ["bash", "--norc"], "zsh": [need_program("zsh"), "-f"]}[request.param]
    (tmp_path / "ptop").symlink_to(PTOP)
    env = {
        "FOLDER": str(ROOT / "tui/cli/completion"),
        "PATH": f"{tmp_path}:/usr/bin:/bin",
        "HOME": str(tmp_path),
    }
    with Terminal(start, 200, 100, env, cwd=tmp_path) as terminal:
        terminal.press(SETUP[request.param], "\nclear; echo ready$?\n")
        terminal.wait_for("^ready0")
        yield terminal


def test_the_commands_were_found():
    assert {"list", "topology", "lookup", "maps"} <= set(COMMANDS)


def test_the_manual_has_every_flag_and_no_other():
    command = [need_program("man"), "--warnings", "--local-file", ROOT / "docs/ptop.1"]
    page = subprocess.run(command, capture_output=True, text=True, env={"MANWIDTH": "200"})
    assert page.stderr == ""
    assert flags_in(page.stdout) == set().union(*map(flags_of, COMMANDS))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_offered_and_no_other(shell, command):
    shell.press(f"ptop {command} -\t")
    shell.wait_until(lambda: flags_in(shell.text) == flags_of(command), flags_of(command))


@pytest.mark.parametrize(
    "typed, completed",
    [
        ("ptop topo", "ptop topology"),
        ("ptop -s comm,dcach", "comm,dcacheline"),
        ("ptop --format=pp", "--format=pprof"),
        ("ptop --counters cs,page-fa", "cs,page-faults"),
        ("ptop -g -- sha256s", "sha256sum"),
    ],
)
def test_values_are_completed(shell, typed, completed):
    shell.press(typed, "\t")
    shell.wait_for(completed)
