"""Batch text, JSON and CSV."""

import csv
import io
import json
import os
import re
import shutil
import signal

import pytest
from pytest import approx

from support.batch import reports, run, share, summary
from support.naming import Watcher
from support.noise import measured
from support.watching import results, watch
from support.workloads import workload

AWKWARD = b'=1+1;"a,b"\n\x1b[2J\x7f\xff'


@pytest.fixture
def split():
    return ["--", workload("split.c"), 0.4]


@pytest.fixture
def awkward(tmp_path):
    path = os.fsdecode(os.fsencode(tmp_path) + b"/" + AWKWARD)
    return ["--", shutil.copy(workload("split.c"), path), 0.3]


def test_json_has_the_documented_fields(split):
    report = summary("--global", *split)
    assert report["version"] == 1 and report["seconds"] >= 0.4 and report["time"] > 1.7e9
    assert report["samples"] == share(report, "samples") and share(report) == approx(100)
    (counters,) = report["counters"]
    assert counters["id"] == "all" and counters["events"]["page-faults"] > 10
    assert counters["metrics"]["busy"] > 0
    row = report["rows"][0]
    assert (row["dso"], row["symbol"], row["path"]) == ("split", "hot_a", str(split[1]))
    assert re.fullmatch("[0-9a-f]{40}", row["build_id"])
    weights = [row["weight"] for row in report["rows"]]
    assert weights == sorted(weights, reverse=True)


def test_each_refresh_reports_its_own_interval():
    lines = reports("-n", 3, "-d", 0.2, "--", workload("split.c"))
    assert len(lines) == 3
    for earlier, later in zip(lines, lines[1:]):
        assert measured(later["time"] - earlier["time"]) == approx(later["seconds"], abs=0.003)


def test_a_row_has_a_field_for_each_key(split):
    keys = "sym,comm,pid,tid,cpu,core,socket,node,cgroup"
    row = summary("--sort", keys, *split)["rows"][0]
    assert row["comm"] == "split" and row["pid"] == row["tid"] and row["cpu"] >= 0
    assert row["core"].startswith(row["socket"]) and re.fullmatch(r"N\d+", row["node"])
    assert row["cgroup"].startswith("/") and "dso" not in row


def test_several_events_give_an_object_each(split):
    lines = reports("--summary", "-e", "cpu-clock,page-faults", "--global", *split)
    assert [line["event"] for line in lines] == ["cpu-clock", "page-faults"]
    assert share(lines[1], "weight") == lines[1]["counters"][0]["events"]["page-faults"]
    assert lines[1]["rows"][0]["cpu_percent"] is None


@pytest.mark.parametrize(
    "flags, expected",
    [
        (["--symbols", "hot_b"], {"hot_b"}),
        (["--dsos", "split", "--symbols", "hot_a,hot_b"], {"hot_a", "hot_b"}),
        (["--comms", "split", "-E", 1], {"hot_a"}),
        (["--comms", "other"], set()),
        (["-U", "--dsos", "split"], set()),
    ],
)
def test_filters_narrow_the_rows(split, flags, expected):
    assert {row["symbol"] for row in summary(*flags, *split)["rows"]} == expected


def test_text_says_why_a_filter_left_no_rows(split):
    assert "take whole names" in run("--summary", "--symbols", "hot", *split).stdout


@pytest.mark.parametrize("separator", [",", " ", "\n", ", "])
def test_pids_may_be_listed_as_pidof_and_pgrep_do(spawn, separator):
    pids = {spawn(workload("split.c")).pid for _ in range(2)}
    watcher = Watcher(spawn, "-p", separator.join(map(str, pids)), "--sort", "pid")
    report = watcher.until(lambda report: len(report["rows"]) == 2)
    assert {row["pid"] for row in report["rows"]} == pids


def test_the_kernel_can_be_hidden():
    command = ["--", "dd", "if=/dev/zero", "of=/dev/null", "bs=64", "count=300000"]
    names = {row["dso"] for row in summary("-K", *command)["rows"]}
    assert names and "[kernel]" not in names


def test_text_is_the_default_for_a_pipe(split):
    text = run("--summary", "--global", *split).stdout
    assert re.search(r"^  all +\d+\.\d .* hot_a$", text, re.M)
    assert re.search(r"^ +\d+\.\d% +[\d.]+ +\d+  split +hot_a$", text, re.M)


def test_csv_is_one_table_with_one_header():
    text = run("--format", "csv", "--global", "-n", 2, "-d", 0.2, "--", workload("split.c")).stdout
    lines = list(csv.DictReader(io.StringIO(text), restval="missing"))
    assert all(None not in line and "missing" not in line.values() for line in lines)
    assert [line["id"] for line in lines if line["kind"] == "counters"] == ["all", "all"]
    percents = [float(line["percent"]) for line in lines if line["symbol"] == "hot_a"]
    assert measured(min(percents)) > 30


def test_any_bytes_in_a_name_stay_text_in_json(awkward):
    output = run("--json", "--summary", "--sort", "comm,dso,sym", *awkward).stdout
    assert not re.search("[\x00-\x1f\x7f]", output[:-1])
    row = json.loads(output)["rows"][0]
    assert row["symbol"] == "hot_a" and row["dso"] == AWKWARD.decode(errors="backslashreplace")


@pytest.mark.parametrize("form", ["text", "csv"])
def test_any_bytes_in_a_name_stay_text(awkward, form):
    output = run("--format", form, "--summary", *awkward).stdout
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f]", output)
    name = r'=1+1;"a,b"\x0a\x1b[2J\x7f\xff'
    if form == "csv":
        assert "'" + name in [line["dso"] for line in csv.DictReader(io.StringIO(output))]
    else:
        assert name in output


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_summary_with_its_report(spawn, stop):
    target = spawn(workload("split.c"))
    ptop = watch(spawn, "--summary", "-p", target.pid)
    spawn(workload("split.c"), 0.2).wait()
    (report,) = results(ptop, stop)
    assert report["rows"][0]["symbol"] == "hot_a"


@pytest.mark.parametrize("flags", [["-d", 0.05], ["--summary"]])
def test_a_closed_pipe_ends_it_quietly(spawn, flags):
    ptop = watch(spawn, *flags, "-p", spawn("sleep", 600).pid)
    ptop.stdout.close()
    assert ptop.wait(timeout=30) == 0 and ptop.stderr.read() == ""
