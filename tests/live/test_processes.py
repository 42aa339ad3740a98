"""Command lines, users and memory in reports."""

import csv
import getpass
from pathlib import Path

import pytest

from support.batch import reports, run
from support.conditions import wait_for
from support.workloads import workload

TITLE = "retitle: --password=hunter2"


@pytest.fixture
def watched(spawn):
    """The flags that watch a process of 32 MB which has rewritten its command line."""
    pid = spawn(workload("retitle.c"), TITLE, 32).pid
    wait_for(lambda: Path(f"/proc/{pid}/cmdline").read_text().startswith(TITLE), "its title")
    return "-p", pid, "-d", 0.2, "-n", 1


def test_rows_by_pid_have_user_and_memory_and_the_command_line_only_on_request(watched):
    (report,) = reports(*watched, "-s", "pid,cmdline")
    row = report["rows"][0]
    assert (row["pid"], row["cmdline"], row["user"]) == (watched[1], TITLE, getpass.getuser())
    assert 32 << 20 < row["rss"] < 40 << 20
    assert "hunter2" not in run("--json", *watched, "-s", "pid,comm").stdout


def test_user_and_memory_move_no_column_of_csv(watched):
    def table(key):
        return list(csv.DictReader(run("--format=csv", *watched, "-s", key).stdout.splitlines()))

    by_pid, by_tid = table("pid"), table("tid")
    assert list(by_pid[0]) == [name.replace("tid", "pid") for name in by_tid[0]] + ["rss"]
    row = next(line for line in by_pid if line["kind"] == "samples")
    assert row["user"] == getpass.getuser() and int(row["rss"]) > 32 << 20
    assert None not in row and None not in row.values()
