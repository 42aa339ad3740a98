"""Python's frames on older kernels."""

import pytest

from guest.machine import quote
from support.python import SCENES, check_blocked, python_stacks


def start_blocked(guest, python):
    """Its input is a pipe that it holds both ends of."""
    guest.run("cd /tmp; rm -f input output; mkfifo input output")
    command = quote(python, "-BS", SCENES, 0, "blocked")
    script = f"{command} <>/tmp/input >/tmp/output 2>&1 & echo $!; read line </tmp/output"
    pid = int(guest.run(script).stdout)
    guest.run(f"until grep -q pipe /proc/{pid}/wchan; do sleep 0.1; done")
    return pid


@pytest.mark.parametrize("x86", ["6.1"], indirect=True)
def test_a_blocked_thread_is_read_unless_its_program_is_on_a_server(x86):
    x86.run("cp /usr/bin/python3 /tmp/local")
    pids = [start_blocked(x86, python) for python in ("/tmp/local", "/usr/bin/python3")]
    flags = "--off-cpu", "-g", "--no-inline", "--format", "folded", "-F", 20, "-d", 0.5, "-n", 1
    folded = x86.run(quote(*x86.profiler, *flags, "-p", ",".join(map(str, pids)))).stdout
    x86.run(quote("kill", *pids) + "; rm /tmp/local")
    stacks = python_stacks(folded)
    check_blocked(stacks.matching("^local;"))
    on_server = stacks.matching("^python3;")
    assert on_server.total and not on_server.matching("await_").total, on_server
