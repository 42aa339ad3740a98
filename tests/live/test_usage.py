"""Wrong usage gets one line, which quotes the text and says what would work."""

import os
import subprocess

import pytest

from support.batch import run
from support.paths import PTOP


@pytest.mark.parametrize(
    "arguments, quoted, advice",
    [
        ("-e cycels", "cycels", "cycles"),
        ("-e duration_time", "duration_time", "--counters"),
        ("--counters ipc", "ipc", "-M"),
        ("--sort dso,symbl", "symbl", "symbol"),
        ("--sort dcacheline", "dcacheline", "page-faults"),
        ("-C 4095", "4095", "the CPUs are"),
        ("-p 4194304", "4194304", "ps"),
        ("-t 4194304", "4194304", "ps"),
        ("-p 12x", "12x", "-p 80,81"),
        ("-u no-such-user", "no-such-user", "uid"),
        ("-F -5", "-5", "-F 499"),
        ("-F 0", "0", "-F 499"),
        ("-F 99 -c 1000", "-c", "one of them"),
        ("-d nan", "nan", "-d 0.5"),
        ("-n 1.5", "1.5", "-n 10"),
        ("--format xml", "xml", "json"),
        ("--call-graph lbr", "lbr", "dwarf"),
        ("--jsn", "--jsn", "--json"),
        ("--json=1", "--json=1", "no value"),
        ("-a -xK", "-xK", "--help"),
        ("-F", "-F", "needs a value"),
        ("-Kp", "-Kp", "needs a value"),
        ("--forma", "--forma", "needs a value"),
        ("-json", "-json", "--json"),
        ("--sym x", "--sym", "--symbols, --symfs"),
        ("-p 80 81", "81", "-p 80,81"),
        ("-p redis", "redis", "pgrep"),
        ("-b --sort comm,reason", "reason", "--off-cpu"),
        ("sleep 1", "sleep", "--"),
        ("-i perf.data -F 99", "-F", "--comms"),
        ("--since 03:00", "--since", "-i"),
        ("-i perf.data --since 3", "3", "03:00"),
        ("-i perf.data --since -1h --until -2h", "--since", "yesterday"),
        ("--json --cmdlines", "--cmdlines", "-s cmdline"),
        ("--format ptop --comms sh", "--comms", "-i"),
        ("--sort \x1b[2J\n", r"\x1b[2J\x0a", "symbol"),
    ],
)
def test_wrong_usage(arguments, quoted, advice):
    result = run(*arguments.split(" "), status=2)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    assert f"'{quoted}'" in result.stderr and advice in result.stderr


def test_help_and_version():
    assert "--per-socket" in run("--help").stdout
    assert run("--version").stdout.startswith("ptop 0.")


def test_json_may_come_before_a_command():
    assert run("--json", "topology").stdout == run("topology", "--json").stdout != ""


@pytest.mark.parametrize("command", ["list", "topology", "lookup", "maps"])
def test_a_command_fails_when_its_output_cannot_be_written(command):
    arguments = {"list": ["cs"], "lookup": [PTOP, "main"], "maps": [str(os.getpid())]}
    line = [PTOP, command, *arguments.get(command, [])]
    with open("/dev/full", "w") as full:
        result = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "No space left" in result.stderr
