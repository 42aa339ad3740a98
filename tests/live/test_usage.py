"""Wrong usage gets one line, which quotes the text and says what would work."""

import pytest

from support.batch import run


@pytest.mark.parametrize(
    "arguments, quoted, advice",
    [
        ("-e cycels", "cycels", "cycles"),
        ("-e duration_time", "duration_time", "--counters"),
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
        ("sleep 1", "sleep", "--"),
        ("-i perf.data -F 99", "-F", "--comms"),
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
