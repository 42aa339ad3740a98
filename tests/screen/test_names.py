"""A large program's unsampled functions have names too, where the screen needs them."""

from support.naming import split
from support.paths import WORKLOADS
from support.terminal import ENTER, ESCAPE
from support.workloads import workload

BALLAST = WORKLOADS / "ballast.c"


def test_a_call_to_a_function_with_no_samples_is_named(ptop, spawn):
    target = spawn(workload("hot_line.c", BALLAST))
    screen = ptop("-p", target.pid, columns=110, lines=50)
    screen.wait_for(r"work +hot_line")
    screen.press(ENTER)
    screen.wait_for("HOT")
    screen.press("s")
    screen.wait_for(r"instruction(.*\n)+.*(call|bl) .*report")


def test_names_are_looked_up_while_programs_come_and_go(ptop, tmp_path):
    """Each search reads the name trees while the symbolizer loads one more version of the file."""
    versions = ("first", "second", "third", "fourth")
    builds = " ".join(str(split(BALLAST, prefix=name)) for name in versions)
    run = "while [ ! -e stop ]; do ./app 0.1; done; rm stop"
    script = f"for next in {builds}; do cp $next new; mv new app; {run}; done"
    screen = ptop("-g", "--", "sh", "-ec", script, cwd=tmp_path, columns=110, lines=40)
    screen.wait_for("first_a +app")
    for name in versions[1:]:
        (tmp_path / "stop").touch()
        screen.press("/", *"frame_dummy")
        screen.wait_for("no samples +frame_dummy +app")
        screen.press(ESCAPE)
        screen.wait_for(f"{name}_a +app")
    screen.press("/", *"fourth_a", ENTER)
    screen.select("fourth_a")
    screen.press("a")
    screen.wait_for(r"burn\(7 \* TENTH\)")
