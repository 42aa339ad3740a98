"""For the tests of names: short runs of known workloads, and look-ups."""

import json
import shutil
import subprocess

import pytest

from support.batch import share, summary
from support.noise import measured
from support.paths import PTOP
from support.workloads import workload

RATE = 1999
SECONDS = 0.2


def split(*flags, prefix="hot"):
    """The 70/30 workload, with functions PREFIX_a and PREFIX_b."""
    return workload("split.c", f"-Dhot_a={prefix}_a", f"-Dhot_b={prefix}_b", *flags)


def install(program, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return type(path)(shutil.copy(program, path))


def tool(*command, **options):
    """Its output."""
    words = list(map(str, command))
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def build_id(path):
    return tool("readelf", "-n", path).split("Build ID: ")[1].split()[0]


def profile(*command, flags=(), **options):
    """The report of a command's whole run."""
    return summary("-F", RATE, *flags, "--", *command, **options)


def script(text, *wrapper, **options):
    return profile(*wrapper, "sh", "-ec", text, **options)


def lookup(path, *queries, flags=(), **options):
    """The answers, one a query. Numbers are addresses."""
    lines = "".join(f"{hex(query) if isinstance(query, int) else query}\n" for query in queries)
    command = [PTOP, "lookup", "--json", *flags, path]
    answers = [json.loads(line) for line in tool(*command, input=lines, **options).splitlines()]
    assert len(answers) == len(queries)
    return answers


def names(path, *queries, **options):
    return [answer["name"] for answer in lookup(path, *queries, **options)]


def mappings(pid, *flags):
    return [json.loads(line) for line in tool(PTOP, "maps", "--json", *flags, pid).splitlines()]


def samples(report, **values):
    return share(report, "samples", **values)


def assert_split(report, a="hot_a", b="hot_b", **values):
    """Among the rows with these values, the two functions have all but 10%, as 70 to 30."""
    first, second = samples(report, symbol=a, **values), samples(report, symbol=b, **values)
    assert first and second, report["rows"][:8]
    assert measured(first / (first + second)) == pytest.approx(0.7, abs=0.1)
    assert not values or measured(first + second) > 0.9 * samples(report, **values)


def has_notice(report, *words):
    return any(all(word in str(notice) for word in words) for notice in report["notices"])


class Watcher:
    """A ptop that goes on reporting while the test changes things."""

    def __init__(self, spawn, *arguments, ptop=(PTOP,), **options):
        command = [*ptop, "--json", "-d", 0.1, "-F", RATE, *arguments]
        self.process = spawn(*command, stdout=subprocess.PIPE, text=True, **options)

    def next(self):
        return json.loads(self.process.stdout.readline())

    def until(self, condition):
        """The first report that meets the condition."""
        for _ in range(600):
            if condition(report := self.next()):
                return report
        pytest.fail(f"gave up at: {report['rows'][:8]} {report['notices']}")

    def gather(self, count=400, **values):
        """Reports added up, until they have that many samples with these values."""
        total = {"rows": [], "notices": []}

        def add(report):
            total["rows"] += report["rows"]
            total["notices"] += report["notices"]
            return samples(total, **values) >= count

        self.until(add)
        return total


def attach(spawn, *pids, flags=(), **options):
    """A few hundred samples of processes that are running already."""
    watcher = Watcher(spawn, "-p", ",".join(map(str, pids)), *flags, **options)
    try:
        return watcher.gather(400 * len(pids))
    finally:
        watcher.process.terminate()
