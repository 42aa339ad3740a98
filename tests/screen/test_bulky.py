"""A large program's unsampled functions have names too, where the screen needs them."""

from support.paths import WORKLOADS
from support.terminal import ENTER
from support.workloads import workload


def test_a_call_to_a_function_with_no_samples_is_named(ptop, spawn):
    target = spawn(workload("hot_line.c", WORKLOADS / "ballast.c"))
    screen = ptop("-p", target.pid, columns=110, lines=50)
    screen.wait_for(r"work +hot_line")
    screen.press(ENTER)
    screen.wait_for("HOT")
    screen.press("s")
    screen.wait_for(r"instruction(.*\n)+.*(call|bl) .*report")
