"""At a low rate the sideband wakes nobody, and brief programs must still keep their names."""

import subprocess

import pytest

from support.cgroups import Cgroup
from support.conditions import need_root, wait_for
from support.naming import split
from support.noise import measured
from support.paths import PTOP
from support.watching import open_files

# Each copy runs for less than the time between two drains, and is then gone.
RUN_COPIES = 'for i in $(seq 40); do cp "$0" app$i; ./app$i 0.04; rm app$i; done'


@pytest.mark.slow
@pytest.mark.unsanitized("the collector must be as quick as a brief program")
def test_brief_deleted_programs_keep_their_stacks(spawn, tmp_path):
    need_root()
    with Cgroup() as cgroup:
        command = PTOP, "-g", "-F", 49, "-d", 10, "--format", "folded", "-G", cgroup.folder
        ptop = spawn(*command, stdout=subprocess.PIPE, text=True)
        wait_for(lambda: "uevent_seqnum" in str(open_files(ptop.pid)), "the first drain")
        load = spawn(
            "nice", "-19", *cgroup.launcher, "sh", "-ec", RUN_COPIES, split(), cwd=tmp_path
        )
        assert load.wait() == 0
        ptop.terminate()
        lines = [line.rsplit(" ", 1) for line in ptop.communicate()[0].splitlines()]
    weights = {stack: int(weight) for stack, weight in lines if stack.startswith("app")}
    whole = sum(
        weight for stack, weight in weights.items() if ";main;" in stack and "hot_" in stack
    )
    assert measured(whole) > 0.75 * sum(weights.values())
