"""--format ptop in batch: cuts, conversions, and the ends of a live stream."""

import os
import pty
import signal
import struct
import subprocess

import pytest

from support.batch import reports, run, summary
from support.conditions import need_perf_events, wait_for
from support.paths import PTOP, WORKLOADS
from support.perf_data import CLOCKS, SECOND, Event, file_form
from support.segments import contents
from support.workloads import compile_workload


@pytest.fixture
def converted(tmp_path):
    """A folder with one .ptop file of six seconds, each with ten samples of its own pid."""
    event, times = Event(), range(SECOND + 1, 7 * SECOND, SECOND // 10)
    records = [event.sample(SECOND, pid=1)]
    records += [event.sample(time, pid=time // SECOND) for time in times]
    dated = {CLOCKS: struct.pack("IIQQ", 1, 1, 1000 * SECOND, 0)}
    (tmp_path / "perf.data").write_bytes(file_form([event], records, dated))
    (tmp_path / "folder").mkdir()
    run("-i", tmp_path / "perf.data", "-o", tmp_path / "folder/all.ptop")
    return tmp_path / "folder"


def intervals(path):
    """The pids in each."""
    return [{row["pid"] for row in one["rows"]} for one in reports("-i", path, "-d.01", "-spid")]


@pytest.mark.parametrize("source", ["perf.data", "folder"])
@pytest.mark.parametrize(
    "flags, expected",
    [
        ("", [{1}, {2}, {3}, {4}, {5}, {6}]),
        ("--since @1003 --until @1005", [{3}, {4}]),
        ("-d 3", [{1, 2, 3}, {4, 5, 6}]),
        ("-n 2", [{1}, {2}]),
        ("--window 2", [{5}, {6}]),
        ("--summary", [{1, 2, 3, 4, 5, 6}]),
        ("--summary -n 5", [{1, 2, 3, 4, 5}]),
    ],
)
def test_a_piece_has_the_intervals_that_were_asked_for(converted, source, flags, expected):
    piece = converted.parent / "piece.ptop"
    run("-i", converted.parent / source, *flags.split(), "-o", piece)
    assert intervals(piece) == expected
    assert summary("-i", piece)["notices"] == summary("-i", converted)["notices"]


def test_a_piece_never_changes_its_source(converted):
    before = (converted / "all.ptop").read_bytes()
    (converted.parent / "link").symlink_to(converted / "all.ptop")
    for name in "all.ptop", "00000009-20261231T030000Z.ptop", "./new.PTOP", "../link":
        assert "'-o'" in run("-i", converted, "-o", name, status=2, cwd=converted).stderr
    assert "'-o'" in run("-i", "all.ptop", "-o", "../link", status=2, cwd=converted).stderr
    assert os.listdir(converted) == ["all.ptop"] and (converted / "all.ptop").read_bytes() == before


@pytest.mark.parametrize("flags", [[], ["-o", "-"]])
def test_a_terminal_gets_no_stream(converted, flags):
    master, terminal = pty.openpty()
    command = [PTOP, "-i", converted, "--format", "ptop", *flags]
    result = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, text=True)
    os.close(master)
    os.close(terminal)
    assert result.returncode == 2 and "-o profile.ptop" in result.stderr


@pytest.fixture
def stream():
    """Starts ptop on a process that sleeps."""
    need_perf_events()
    processes = [subprocess.Popen(["sleep", "600"])]

    def start(*flags, **options):
        command = [PTOP, "--format", "ptop", "-p", str(processes[0].pid), *flags]
        processes.append(subprocess.Popen(command, stderr=subprocess.PIPE, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def is_cut(path):
    return any("cut" in notice for notice in summary("-i", path)["notices"])


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_live_file_opens_however_ptop_ends(stream, tmp_path, ending):
    path = tmp_path / "live.ptop"
    process = stream("-d", "0.05", "-o", path)
    wait_for(path.exists, "the first interval")
    process.send_signal(ending)
    assert process.wait(60) == (0 if ending == signal.SIGINT else -ending)
    assert summary("-i", path)["seconds"] >= 0.04
    assert is_cut(path) == (ending == signal.SIGKILL)


@pytest.mark.slow
def test_a_stream_ends_quietly_when_its_reader_goes(stream):
    reader, writer = os.pipe()
    process = stream("-d", "0.05", stdout=writer)
    os.close(writer)
    assert os.read(reader, 1)
    os.close(reader)
    assert process.wait(60) == 0 and b"write" not in process.stderr.read()


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["-o", "-"], ["-o", "/dev/stdout"]])
def test_a_commands_output_stays_out_of_the_stream(tmp_path, flags):
    need_perf_events()
    command = [PTOP, "--format", "ptop", *flags, "--", "echo", "its own words"]
    result = subprocess.run(command, capture_output=True, check=True)
    assert b"its own words" in result.stderr and b"its own words" not in result.stdout
    (tmp_path / "out.ptop").write_bytes(result.stdout)
    assert not is_cut(tmp_path / "out.ptop")


@pytest.mark.slow
def test_a_piece_has_arguments_only_on_request(tmp_path):
    need_perf_events()
    whole, piece = tmp_path / "whole.ptop", tmp_path / "piece.ptop"

    def has_arguments(path):
        return "hunter2" in run("-i", path, "-s", "cmdline").stdout

    def record():
        run("-p", busy.pid, "-d", 0.1, "-n", 2, "--cmdlines", "-o", whole)
        return has_arguments(whole)

    with subprocess.Popen(["sh", "-c", "while :; do :; done", "hunter2"]) as busy:
        try:
            wait_for(record, "a sample")
        finally:
            busy.kill()
    for flags in [], ["--summary"], ["--cmdlines"]:
        run("-i", whole, *flags, "-o", piece)
        assert has_arguments(piece) == (flags == ["--cmdlines"])


@pytest.mark.slow
def test_a_file_has_no_environment_arguments_stack_contents_or_source_text(tmp_path):
    need_perf_events()
    source = tmp_path / "private.c"
    source.write_text(
        """#include "burn.h"
        int main(void)
        {
            volatile char kept[] = "hunter2 on the stack";
            for (int i = 0; i < 50; i++) burn(1000000); /* hunter2 in the source */
            return !kept[0];
        }"""
    )
    program = compile_workload(source, tmp_path / "private", f"-I{WORKLOADS}")
    command = "--", program, "hunter2 as an argument"
    environment = {**os.environ, "KEY": "hunter2 in the environment"}
    run("-g", "-F", 1999, "-d", 0.02, "-o", tmp_path / "x.ptop", *command, env=environment)
    content = b"".join(contents((tmp_path / "x.ptop").read_bytes()))
    assert b"private.c" in content and b"hunter2" not in content
    assert (tmp_path / "x.ptop").stat().st_mode & 0o777 == 0o600
