"""A large program's names are read as its functions are sampled, and are right all the same."""

import signal

import pytest

from support import perf_data
from support.batch import summary
from support.conditions import need_program
from support.naming import (
    SECONDS,
    Watcher,
    assert_split,
    build_id,
    install,
    lookup,
    profile,
    samples,
    split,
    tool,
)
from support.paths import WORKLOADS
from support.workloads import workload

BALLAST = WORKLOADS / "ballast.c"


def test_the_ballast_is_enough():
    assert sum(map(len, tool("nm", split(BALLAST)).split())) > 1.1 * 2**20


def test_a_brief_run():
    assert_split(profile(split(BALLAST), SECONDS), dso="split")


def test_a_function_that_first_runs_after_the_file_is_deleted(spawn, tmp_path):
    app = install(workload("phases.c", BALLAST), tmp_path / "app")
    process = spawn(app)
    watcher = Watcher(spawn, "-p", process.pid)
    watcher.until(lambda report: samples(report, symbol="early"))
    app.unlink()
    process.send_signal(signal.SIGUSR1)
    watcher.until(lambda report: samples(report, symbol="late"))


def test_names_never_come_from_what_overwrote_the_file(spawn, tmp_path):
    """The library is overwritten, and only then runs the code that was `late` and is now `next`."""
    flags = BALLAST, "-shared", "-fPIC", "-Wl,-z,now", "-Dmain=run"
    library = install(workload("phases.c", *flags), tmp_path / "lib.so")
    renamed = workload("phases.c", *flags, "-Dlate=next")
    process = spawn(workload("reload.c"), library, 1000, "true")
    watcher = Watcher(spawn, "-p", process.pid)
    watcher.until(lambda report: samples(report, symbol="early"))
    with library.open("r+b") as file:
        file.write(renamed.read_bytes())
    process.send_signal(signal.SIGUSR1)
    seen = set()

    def has_new_name(report):
        seen.update(row["symbol"] for row in report["rows"] if row["dso"] == "lib.so")
        return "next" in seen

    watcher.until(has_new_name)
    named = {name for name in seen if "@" not in name and "0x" not in name}
    assert named <= {"run", "change", "steady", "early", "next"}


def test_a_recording_whose_functions_are_first_sampled_one_after_another(tmp_path):
    program, event, base = split(BALLAST), perf_data.Event(), 1 << 32
    functions = [
        line.split()[2] for line in tool("nm", program).splitlines() if " T ballast" in line
    ]
    records = [event.map(str(program), base, 1 << 20)]
    for step, answer in enumerate(lookup(program, *functions), 1):
        sample = event.sample(step * perf_data.SECOND // 10, base + int(answer["start"], 16))
        records += [sample, perf_data.ROUND]
    ids = {perf_data.BUILD_IDS: perf_data.build_id(str(program), bytes.fromhex(build_id(program)))}
    (tmp_path / "data").write_bytes(perf_data.file_form([event], records, ids))
    rows = summary("-i", tmp_path / "data", "-s", "symbol,srcline")["rows"]
    assert sorted(row["symbol"] for row in rows) == sorted(functions)
    assert all(row["srcline"].startswith("ballast.c:") for row in rows)


@pytest.mark.slow
def test_a_recording(tmp_path):
    need_program("perf")
    data = tmp_path / "perf.data"
    tool("perf", "record", "-qN", "-F", 1999, "-o", data, split(BALLAST), SECONDS)
    assert_split(summary("-i", data), dso="split")
