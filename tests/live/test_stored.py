"""ptop -i on .ptop files, folders and pipes: whole, cut, damaged and joined."""

import gzip
import json
import os
import random
import re
import select
import signal
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.batch import reports, run, summary
from support.conditions import need_program, need_root
from support.paths import PTOP
from support.perf_data import CLOCKS, ROUND, SECOND, Event, file_form, pipe_form
from support.watching import STRANGER, as_user
from support.workloads import workload

CLOCK = Event()
NOON = 1798718400
SECONDS = 20
TICK = SECOND // 100
SIGNATURE = b"\x28\xb5\x2f\xfd"
UTC = {**os.environ, "TZ": "UTC"}


def records(name):
    """Each second has a thread and a file of its own, and one more sample than the last."""
    for second in range(SECONDS):
        # The recording lasts from its first sample to its last.
        end = (101 + second if second else 100) * SECOND
        yield CLOCK.comm(f"{name}{second}", time=end - TICK)
        yield CLOCK.map(f"/nowhere/lib{second}", time=end - TICK)
        yield from (CLOCK.sample(end - i, period=1000) for i in range(second + 1))
        yield ROUND


def stream(folder, name, start):
    dated = {CLOCKS: struct.pack("IIQQ", 1, 1, (start - 100) * SECOND, 0)}
    (folder / "perf.data").write_bytes(file_form([CLOCK], list(records(name)), dated))
    run("-i", folder / "perf.data", "-d", 1, "-o", folder / "made.ptop")
    return (folder / "made.ptop").read_bytes()


@pytest.fixture(scope="module")
def early(tmp_path_factory):
    return stream(tmp_path_factory.mktemp("early"), "a", NOON)


@pytest.fixture(scope="module")
def late(tmp_path_factory):
    return stream(tmp_path_factory.mktemp("late"), "b", NOON + 3600)


def truth(name, seconds=range(SECONDS)):
    return {(f"{name}{second}", f"lib{second}"): second + 1 for second in seconds}


def rows_of(report):
    return {(row["comm"], row["dso"]): row["samples"] for row in report["rows"]}


@pytest.fixture(params=["file", "pipe"])
def read(request, tmp_path, spawn):
    """The rows that these bytes give, all the messages, and the exit status."""

    def read_bytes(data, *flags):
        path = tmp_path / "x"
        path.write_bytes(data)
        options = {"status": None, "env": UTC}
        if request.param == "pipe":
            options["stdin"] = spawn("cat", path, stdout=subprocess.PIPE).stdout
        result = run(
            "--json", "-s", "comm,dso", "-i", "-" if "stdin" in options else path, *flags, **options
        )
        report = json.loads(result.stdout) if result.stdout else {"rows": [], "notices": []}
        return rows_of(report), "\n".join([result.stderr, *report["notices"]]), result.returncode

    return read_bytes


def edges(data):
    return [match.start() for match in re.finditer(re.escape(SIGNATURE), data)]


def test_a_whole_stream_is_known_by_its_content(read, early):
    rows, said, status = read(early)
    assert (rows, status) == (truth("a"), 0) and "cut" not in said


@pytest.mark.parametrize("share", [8, pytest.param(1, marks=pytest.mark.slow)])
def test_a_cut_costs_only_what_came_after_it(read, early, share):
    inside = random.Random(share).sample(range(len(SIGNATURE), len(early)), 24)
    cuts = sorted({*edges(early)[1::share], *inside[::share], edges(early)[-1], len(early) - 1})
    counts = {}
    for cut in cuts:
        rows, said, status = read(early[:cut])
        assert rows == truth("a", range(len(rows))) and "cut short at byte" in said
        assert status == (0 if rows else 1)
        # Bytes past the last whole frame change nothing.
        assert counts.setdefault(
            max(edge for edge in edges(early) if edge <= cut), len(rows)
        ) == len(rows)
    assert sorted(counts.values()) == list(counts.values()) and max(counts.values()) == SECONDS
    assert share > 1 or set(counts.values()) == set(range(SECONDS + 1))


@pytest.mark.parametrize("flips", [6, pytest.param(60, marks=pytest.mark.slow)])
def test_a_flipped_bit_costs_at_most_its_interval_and_gives_no_wrong_name(read, early, flips):
    draw, whole = random.Random(flips), truth("a")
    for place in [0, *draw.sample(range(edges(early)[-1]), flips)]:
        data = bytearray(early)
        data[place] ^= 1 << draw.randrange(8)
        rows, said, status = read(data)
        named = {key: count for key, count in rows.items() if "[damaged]" not in key}
        assert named.items() <= whole.items() and len(named) >= SECONDS - 3
        assert sum(whole.values()) - sum(rows.values()) in range(SECONDS + 1)
        # zstd ignores a few bits.
        assert (status == 1 and "damaged at byte" in said) or (status, rows) == (0, whole)


def test_damage_is_told_with_its_place_and_time_and_spares_other_spans(read, early):
    start = edges(early)[11]
    data = early[: start + 20] + early[start + 21 :]
    rows, said, status = read(data)
    ((comm, _),) = truth("a").keys() - rows.keys()
    lost = f"from 2026-12-31 12:00:{int(comm[1:]):02} to 2026-12-31 12:00:{int(comm[1:]) + 1:02}"
    assert status == 1 and re.search(f"damaged at byte {start}; .* {lost} is missing", said)
    rows, _, status = read(data, "--since", f"@{NOON + 15}")
    assert (rows, status) == (truth("a", range(15, SECONDS)), 0)


def test_joined_files_are_all_read_in_any_order(read, early, late):
    rows, said, status = read(early + late)
    assert (rows, status) == ({**truth("a"), **truth("b")}, 0)
    assert re.search("ptop was not recording: .* to 2026-12-31 13:00:00", said)
    assert read(late + early)[::2] == (rows, 0)


def test_a_span_is_chosen_by_the_clock_or_refused_with_the_recordings_own(read, early, late):
    rows, _, status = read(early + late, "--since", f"@{NOON + 18}", "--until", f"@{NOON + 3602}")
    assert (rows, status) == ({**truth("a", [18, 19]), **truth("b", [0, 1])}, 0)
    assert read(early, "--until", f"@{NOON + 5}")[::2] == (truth("a", range(5)), 0)
    rows, said, status = read(early, "--since", f"@{NOON + 600}")
    assert (rows, status) == ({}, 1) and "spans --since '2026-12-31 12:00:00'" in said


def test_an_event_is_chosen_by_name(read, early):
    rows, said, status = read(early, "-e", "page-faults")
    assert (rows, status) == ({}, 2) and "no event 'page-faults'; it has cpu-clock" in said
    assert read(early, "-e", "cpu-clock")[::2] == (truth("a"), 0)


def test_events_come_in_the_order_named_and_the_rest_are_left_out(tmp_path):
    clock, faults = Event(id=1), Event(name="page-faults", config=2, id=2)
    samples = [clock.sample(SECOND), faults.sample(2 * SECOND), faults.sample(3 * SECOND)]
    (tmp_path / "data").write_bytes(file_form([clock, faults], samples))
    run("-i", tmp_path / "data", "-o", tmp_path / "x.ptop")

    def events(names):
        return [(r["event"], r["samples"]) for r in reports("-i", tmp_path / "x.ptop", "-e", names)]

    assert events("page-faults,cpu-clock") == [("page-faults", 2), ("cpu-clock", 1)]
    assert events("page-faults") == [("page-faults", 2)]


def segment(folder, number):
    return folder / f"{number:08}-20261231T120000Z.ptop"


def test_a_recorders_folder_goes_by_numbers_and_ignores_other_files(tmp_path, early, late):
    segment(tmp_path, 99999999).write_bytes(late)
    segment(tmp_path, 100000000).write_bytes(early[: edges(early)[-1]])
    segment(tmp_path, 100000001).touch()
    (tmp_path / "piece.ptop").write_bytes(early)
    steps = reports("-i", tmp_path, "-d", 100, "-s", "comm,dso")
    assert [rows_of(report) for report in steps] == [truth("b"), truth("a")]
    assert not [notice for notice in steps[-1]["notices"] if "cut" in notice]


def test_a_folder_of_other_files_goes_by_time(tmp_path, early, late):
    (tmp_path / "1.ptop").write_bytes(late)
    (tmp_path / "2.ptop").write_bytes(early)
    steps = reports("-i", tmp_path, "-d", 100, "-s", "comm,dso")
    assert [rows_of(report) for report in steps] == [truth("a"), truth("b")]


def test_a_piece_of_a_folder_keeps_its_gap_out_of_the_rates(tmp_path, early, late):
    folder, piece = tmp_path / "folder", tmp_path / "piece.ptop"
    folder.mkdir()
    segment(folder, 1).write_bytes(early)
    segment(folder, 2).write_bytes(late)
    span = "--since", f"@{NOON + 18}", "--until", f"@{NOON + 3602}"
    run("-i", folder, *span, "-o", piece)
    for report in summary("-i", folder, *span), summary("-i", piece):
        assert (report["samples"], report["seconds"]) == (19 + 20 + 1 + 2, 4)
        assert sum("was not recording" in notice for notice in report["notices"]) == 1


def test_a_segment_that_is_no_file_is_named_and_not_waited_for(tmp_path, early):
    os.mkfifo(segment(tmp_path, 1))
    (line,) = run("-i", tmp_path, status=1).stderr.splitlines()
    assert f"cannot read {segment(tmp_path, 1)}" in line
    segment(tmp_path, 2).write_bytes(early)
    assert rows_of(summary("-i", tmp_path, "-s", "comm,dso", status=1)) == truth("a")


def test_a_user_with_no_rights_reads_what_is_open_to_all(public, early, late):
    need_root()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        segment(folder, 1).write_bytes(early)
        segment(folder, 2).write_bytes(late)
        segment(folder, 1).chmod(0o600)
        segment(folder, 2).chmod(0o644)
        command = [*as_user(STRANGER), public(PTOP), "--json", "-s", "comm,dso", "-i", folder]
        closed = subprocess.run(command, capture_output=True, text=True)
        folder.chmod(0o755)
        opened = subprocess.run(command, capture_output=True, text=True)
    assert (closed.returncode, closed.stderr) == (
        1,
        f"ptop: cannot read {folder}: Permission denied\n",
    )
    assert opened.returncode == 1 and f"{segment(folder, 1)}: Permission denied" in opened.stderr
    assert rows_of(json.loads(opened.stdout)) == truth("b")


@pytest.mark.parametrize(
    "form, meaning",
    [
        ("pprof", "go tool pprof"),
        ("json", "JSON"),
        ("csv", "CSV"),
        ("folded", "folded stacks"),
        ("svg", "browser"),
        ("text", "report in text"),
    ],
)
def test_an_export_is_named_with_what_opens_it(tmp_path, early, form, meaning):
    (tmp_path / "x").write_bytes(early)
    run("-i", tmp_path / "x", "--format", form, "-o", tmp_path / "export")
    (line,) = run("-i", tmp_path / "export", status=1).stderr.splitlines()
    assert meaning in line
    if form == "pprof":
        (tmp_path / "bare").write_bytes(gzip.decompress((tmp_path / "export").read_bytes()))
        assert meaning in run("-i", tmp_path / "bare", status=1).stderr


def test_text_that_would_parse_as_a_protocol_buffer_is_no_pprof(read):
    assert "not a perf.data file, nor a .ptop file" in read(b"y\n" * 5000)[1]


@pytest.mark.slow
def test_what_zstd_has_packed_is_told_to_be_unpacked(read, early):
    for data in early, file_form([CLOCK], list(records("a"))):
        packed = subprocess.check_output([need_program("zstd")], input=data)
        assert read(packed)[2] == 1 and "compressed with zstd as a whole" in read(packed)[1]


def test_a_fifo_gives_perfs_reader_its_first_bytes_too(tmp_path, spawn):
    (tmp_path / "data").write_bytes(pipe_form([CLOCK], list(records("a"))))
    os.mkfifo(tmp_path / "fifo")
    spawn("dd", f"if={tmp_path}/data", f"of={tmp_path}/fifo", "bs=3", "status=none")
    assert rows_of(summary("-i", tmp_path / "fifo", "-s", "comm,dso")) == truth("a")


def test_a_pipe_is_reported_as_it_comes_until_ctrl_c(spawn, early):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    ptop = spawn(PTOP, "--json", "-d", 1, "-s", "comm,dso", "-i", "-", **pipes)
    ptop.stdin.write(early[: edges(early)[2] + 9])
    ptop.stdin.flush()
    assert select.select([ptop.stdout], [], [], 60)[0]
    assert rows_of(json.loads(ptop.stdout.readline())) == truth("a", [0])
    ptop.send_signal(signal.SIGINT)
    assert ptop.wait(60) == 0


@pytest.mark.slow
def test_source_paths_are_as_short_as_in_a_live_run(tmp_path):
    run("-F", 1999, "-o", tmp_path / "x.ptop", "--", workload("hot_line.c"), 0.2)
    rows = summary("-i", tmp_path / "x.ptop", "-s", "symbol,srcline")["rows"]
    files = {row["srcline"].split(":")[0] for row in rows if row["symbol"] == "work"}
    assert files - {"??"} == {"hot_line.c"}
