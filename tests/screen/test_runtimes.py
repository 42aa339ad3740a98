"""What the screen and the exports make of a runtime's functions. Python stands for all three."""

import csv
import io
import re

import pytest
from pytest import approx

from support import pprof
from support.batch import run, summary
from support.conditions import need_bpf
from support.runtimes import SYSTEM, runtime_program
from support.terminal import ENTER, ESCAPE, TAB
from support.watching import ready

pytestmark = pytest.mark.slow

CART = """\
# Its callee is in another package.
from spinner import spin


class Cart:
    def total(self):
        for _ in range(30000): pass  # OWN
        spin(70000)  # CALL
        return 0  # LAST


def unrelated():
    pass
"""
UTIL = "def work():\n    for _ in range(50000): pass\n"
HOSTILE = "_Z3foov;\x1b[2J<a>"
MAIN = f"""\
import sys
from shop import cart
from shop.a import util as a
from shop.b import util as b
first = lambda: [0 for _ in range(1)] and cart.spin(20000)
second = lambda: cart.spin(20000)
exec(compile({UTIL!r}, "<string>", "exec"))
work.__code__ = work.__code__.replace(
    **{{name: {HOSTILE!r} for name in ("co_name", "co_qualname") if hasattr(work.__code__, name)}}
)
calls = [cart.Cart().total] if sys.argv[1] == "cart" else [a.work, b.work, first, second, work]
print("ready", flush=True)
while True:
    for call in calls:
        call()
"""


@pytest.fixture
def command(tmp_path):
    need_bpf()
    files = {"main.py": MAIN, "shop/cart.py": CART, "shop/a/util.py": UTIL, "shop/b/util.py": UTIL}
    files["spinner.py"] = "def spin(count):\n    for _ in range(count): pass\n"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).with_name("__init__.py").touch()
    (tmp_path / "__init__.py").unlink()
    return runtime_program("python", SYSTEM), "-B", tmp_path / "main.py"


def test_enter_shows_the_source_with_each_lines_share(ptop, spawn, command):
    screen = ptop("-g", "--window", 2, "-p", ready(spawn, *command, "cart").pid, columns=100)
    screen.wait_for(r"Cart\.total +\[python\] shop")
    screen.press("/", *"Cart.total", ENTER, "d")
    screen.wait_breadcrumb("all", "[python] shop")
    screen.press("/", *"Cart.total", ENTER, ENTER)
    screen.wait_for(r"share +callees(.*\n)+.*def total\(self\)(.*\n)+.*# LAST")
    assert screen.measure_match(r"([\d.]+)%[^%\n]* 8 +spin\(70000\)") == approx(70, abs=15)
    assert screen.measure_match(r"([\d.]+)% .* 7 +for _ .*# OWN") == approx(30, abs=15)
    screen.wait_selected("# CALL")
    assert "asm" not in screen.text and "unrelated" not in screen.text
    screen.press("a")
    screen.wait_breadcrumb("all", "[python] shop")


def test_namesakes_are_told_apart_and_need_no_file(ptop, spawn, command):
    screen = ptop("-p", ready(spawn, *command, "all").pid, lines=40)
    screen.wait_for(r"work \(a/util\.py\)")
    screen.wait_for(r"work \(b/util\.py\)")
    screen.press("/", *"_Z3foov", ENTER)
    screen.wait_selected(r"_Z3foov;\x1b[2J<a>")
    screen.press(ENTER)
    screen.wait_for(r"<string> is no file(.*\n)+ *(100|9\d)\.\d% .* 2 *\n")
    screen.press(ESCAPE)
    screen.wait_breadcrumb("all")
    screen.press(TAB)
    screen.select("[python] shop")
    screen.press(ENTER)
    screen.wait_breadcrumb("all", "[python] shop")


def test_a_baseline_outlasts_a_restart_that_moves_lines(ptop, spawn, command, tmp_path):
    script = '"$@" & echo $! >pid; wait; sed -i "1i # moved" shop/cart.py; exec "$@"'
    launch = "sh", "-c", script, "-", *command, "cart"
    screen = ptop("--window", 1, "--", *launch, cwd=tmp_path, columns=120, lines=40)
    screen.wait_until(lambda: screen.share("Symbols", "Cart.total") > 10, "Cart.total")
    screen.press("b")
    screen.wait_for("change")
    spawn("sh", "-c", "kill $(cat pid)", cwd=tmp_path).wait()
    screen.wait_for(r"Cart\.total \(cart\.py:7\)")
    screen.wait_gone(r"Cart\.total \(cart\.py:6\)")

    # The old row leaves the screen before it leaves the window, and until then this one is new.
    def is_matched():
        row = screen.row("Symbols", "Cart.total")
        return row and not {"new", "gone"} & set(row)

    screen.wait_until(is_matched, "Cart.total to be compared with its old self")


def test_exports_tell_namesakes_apart(spawn, command, tmp_path):
    watch = "-g", "-F", 1999, "-d", 0.7, "-n", 1, "-p", ready(spawn, *command, "all").pid
    utils = {str(tmp_path / f"shop/{folder}/util.py") for folder in "ab"}

    rows = summary(*watch)["rows"]
    assert {row["file"] for row in rows if row["symbol"] == "work"} == utils
    assert {row["first_line"] for row in rows if row["symbol"] == "<lambda>"} == {5, 6}
    assert HOSTILE in {row["symbol"] for row in rows}

    rows = csv.DictReader(io.StringIO(run(*watch, "--format", "csv").stdout))
    assert {row["file"] for row in rows if row["symbol"] == "work"} == utils

    folded = run(*watch, "--format", "folded").stdout
    assert set(re.split(r";| \d+\n", folded)) >= {
        "work (a/util.py)",
        "work (b/util.py)",
        "<lambda> (main.py:5)",
        "<lambda> (main.py:6)",
        "spin",
        r"_Z3foov\x3b\x1b[2J<a>",
    }

    run(*watch, "--no-inline", "--format", "pprof", "-o", tmp_path / "cpu.pb.gz")
    lines = {line for location in pprof.locations(tmp_path / "cpu.pb.gz") for line in location}
    assert lines >= {("work", file, 2) for file in utils}
