"""ptop record: its folder and limits, and what it survives."""

import contextlib
import errno
import fcntl
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import time

import pytest

from support import segments as stored
from support.batch import run, share, summary
from support.conditions import built_with, need_program, need_root, wait_for
from support.paths import PTOP
from support.segments import gaps, has_index, intervals, intervals_in, number_of, segments
from support.watching import STRANGER
from support.workloads import workload

slow = pytest.mark.slow
OLD_NAME = "{:08}-20200101T000000Z.ptop".format


class Recorder:
    """It records one process, in short intervals."""

    def __init__(self, spawn, pid, folder, log, *flags, launcher=(), **options):
        self.folder, self.log = folder, log
        command = *launcher, PTOP, "record", folder, "-p", pid, "-d", 0.02, *flags
        with log.open("w") as errors:
            self.process = spawn(*command, **{"stderr": errors, **options})

    def until(self, condition, what):
        def check():
            assert self.process.poll() is None, self.log.read_text()
            return condition()

        return wait_for(check, what)

    def says(self, text):
        self.until(lambda: text in self.log.read_text(), repr(text))

    def writes(self, count=1):
        """Waits for that many intervals that begin after now."""
        now = time.monotonic_ns()

        def enough():
            newest = intervals_in(*segments(self.folder)[-count - 1 :])
            return sum(interval.start > now for interval in newest) >= count

        self.until(enough, "new intervals")

    def stop(self, number=signal.SIGTERM, status=0):
        self.process.send_signal(number)
        assert self.process.wait(60) == status, self.log.read_text()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "folder"


@pytest.fixture
def record(spawn, folder, tmp_path):
    pid = spawn("sleep", 1000).pid

    def start(*flags, folder=folder, pid=pid, **options):
        return Recorder(spawn, pid, folder, tmp_path / "log", *flags, **options)

    return start


@pytest.fixture
def small_disk(tmp_path):
    need_root()
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def need_debuginfod():
    if not built_with("debuginfod"):
        pytest.skip("needs a ptop that is built with debuginfod")


def fill(disk):
    with contextlib.suppress(OSError):
        (disk / "filler").write_bytes(bytes(2 << 20))


def mode_of(path):
    return path.stat().st_mode & 0o7777


@slow
def test_a_command_is_recorded_with_stacks_and_arguments_at_19_hz(folder):
    result = run("record", folder, "--", workload("split.c"), 1.0)
    assert result.stderr.startswith(f"ptop: recording split into {folder} every 10 s, within 7d")
    report = summary("-i", folder, "-g")
    assert 10 <= sum(row["samples"] for row in report["rows"]) <= 60
    assert share(report, "children_percent", symbol="main") > share(report, symbol="hot_a") > 0
    assert any(
        row["cmdline"].endswith("split 1.0")
        for row in summary("-i", folder, "-s", "cmdline")["rows"]
    )


@slow
def test_the_status_is_the_commands(folder):
    run("record", folder, "--", "sh", "-c", "exit 7", status=7)
    assert has_index(*segments(folder))


@pytest.mark.parametrize(
    "number",
    [signal.SIGTERM, *(pytest.param(each, marks=slow) for each in (signal.SIGINT, signal.SIGHUP))],
)
def test_a_signal_ends_it_with_the_partial_interval_and_an_index(record, folder, number):
    recorder = record("-d", "1h", preexec_fn=lambda: os.umask(0))
    recorder.says("recording")
    recorder.stop(number)
    (segment,) = segments(folder)
    assert len(intervals_in(segment)) == 1 and has_index(segment)
    assert (mode_of(folder), mode_of(segment)) == (0o700, 0o600)


@slow
def test_segments_join_up_and_the_old_ones_go(record, folder):
    recorder = record("--keep", "1s")
    recorder.until(lambda: [*map(number_of, segments(folder)), 0][0] > 3, "deletions")
    recorder.stop()
    kept, found = segments(folder), intervals(folder)
    assert number_of(kept[-1]) - number_of(kept[0]) + 1 == len(kept)
    assert all(map(has_index, kept)) and not gaps(found)
    assert len(kept) == 1 or found[-1].end - intervals_in(kept[0])[-1].end <= 1e9
    assert len(set(lines := recorder.log.read_text().splitlines())) == len(lines)


@slow
def test_the_folder_is_never_over_its_size(record, folder):
    limit, recorder = 32 << 10, record("--max-size", "32K", "-d", 0.01)

    def size():
        """Newest first, so that a segment is not counted with the one that replaced it."""
        for segment in reversed(segments(folder)):
            with contextlib.suppress(FileNotFoundError):
                yield segment.stat().st_size

    def has_turned_over():
        assert sum(size()) <= limit
        return [0, *map(number_of, segments(folder))][-1] > 16

    recorder.until(has_turned_over, "many segments")
    recorder.stop()
    assert limit / 4 < sum(size()) <= limit


@slow
def test_it_deletes_only_its_own(record, folder, tmp_path):
    need_root()
    run("record", folder, "--", "true")
    (own,) = segments(folder)
    outside = shutil.copy(own, tmp_path)
    shutil.copy(own, folder / "kept.ptop")
    shutil.copy(own, folder / f"{OLD_NAME(2)}.bak")
    (folder / OLD_NAME(3)).write_text("notes\n" * 20000)
    (folder / OLD_NAME(4)).write_text("hi\n")
    (folder / OLD_NAME(5)).symlink_to(outside)
    (folder / OLD_NAME(6)).mkdir()
    os.mkfifo(folder / OLD_NAME(7))
    os.chown(shutil.copy(own, folder / OLD_NAME(8)), STRANGER, STRANGER)
    (folder / OLD_NAME(9)).write_bytes(bytes.fromhex("28b52ffd04581900006869" "0a343d5092"))
    foreign = set(folder.iterdir()) - {own}
    (folder / OLD_NAME(10)).touch()
    (folder / OLD_NAME(11)).write_bytes(own.read_bytes()[:20])
    (folder / OLD_NAME(12)).write_bytes(bytes(8) + own.read_bytes()[8:])
    mine = set(folder.iterdir()) - foreign
    recorder = record("--max-size", "16K")
    recorder.until(lambda: not mine & set(folder.iterdir()), "its own segments to go")
    recorder.stop()
    assert foreign < set(folder.iterdir()) and os.path.exists(outside)
    assert min(map(number_of, set(folder.iterdir()) - foreign)) > 12


def test_a_folder_that_is_locked_is_refused(folder):
    folder.mkdir()
    fcntl.flock(held := os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
    errors = run("record", folder, "--", "true", status=1).stderr
    os.close(held)
    assert f"cannot record in {folder}: another recorder" in errors and not segments(folder)


@slow
def test_a_second_recorder_is_refused_by_any_path(record, folder, tmp_path):
    recorder = record()
    recorder.writes()
    (tmp_path / "link").symlink_to(folder)
    assert "another recorder" in run("record", tmp_path / "link", "--", "true", status=1).stderr
    recorder.writes()
    recorder.stop()
    assert len(segments(folder)) == 1


def test_root_follows_no_other_users_link(folder, tmp_path):
    need_root()
    folder.mkdir()
    (link := tmp_path / "link").symlink_to(folder)
    os.lchown(link, STRANGER, STRANGER)
    for path in link, link / "below":
        assert "another user's symbolic link" in run("record", path, "--", "true", status=1).stderr
    assert not list(folder.iterdir())


@slow
def test_under_sudo_it_is_the_users(folder):
    need_root()
    sudo = {"SUDO_UID": str(STRANGER), "SUDO_GID": str(STRANGER)}
    run("record", folder, "--", "true", env=os.environ | sudo)
    assert {path.stat().st_uid for path in (folder, *segments(folder))} == {STRANGER}


@slow
def test_it_carries_on_after_being_killed_at_any_moment(record, folder, spawn):
    chance, busy, seen = random.Random(17), spawn(workload("split.c")).pid, []
    for _ in range(6):
        recorder = record("-d", 0.01, "-F", 499, "--max-size", "1M", pid=busy)
        recorder.writes()
        time.sleep(chance.uniform(0, 0.15))
        seen = intervals(folder)
        recorder.stop(signal.SIGKILL, -signal.SIGKILL)
        assert intervals(folder)[: len(seen)] == seen
    found = intervals(folder)
    assert len({interval.run for interval in found}) == 6 and not gaps(found)
    assert [*map(number_of, segments(folder))] == [*range(1, len(segments(folder)) + 1)]
    report = summary("-i", folder)
    recorded = sum(interval.end - interval.start for interval in found) / 1e9
    assert report["seconds"] == pytest.approx(recorded, abs=0.002)
    assert share(report, symbol="hot_a") > 0


@slow
def test_a_disk_that_is_full_for_a_moment_costs_nothing(record, small_disk):
    recorder = record(folder=small_disk / "folder")
    recorder.writes()
    fill(small_disk)
    recorder.says("No space left")
    (small_disk / "filler").unlink()
    recorder.says("again")
    recorder.stop()
    (segment,) = segments(recorder.folder)
    assert has_index(segment) and not gaps(intervals_in(segment))


@slow
def test_a_disk_that_stays_full_costs_a_marked_gap_and_no_older_data(record, small_disk):
    recorder = record("--max-size", "128K", "-d", 0.01, folder=small_disk / "folder")
    recorder.until(lambda: len(segments(recorder.folder)) > 1, "two segments")
    before = intervals(recorder.folder)
    fill(small_disk)
    recorder.says("has a gap")
    assert intervals(recorder.folder)[: len(before)] == before
    (small_disk / "filler").unlink()
    recorder.writes()
    recorder.stop()
    assert gaps(intervals(recorder.folder)) == [stored.DISK_FULL]
    assert all(map(has_index, segments(recorder.folder)))
    assert recorder.log.read_text().count("No space left") == 1
    run("-i", recorder.folder, "-b")


@slow
def test_a_run_on_a_full_disk_leaves_no_litter_and_fails(record, small_disk):
    fill(small_disk)
    recorder = record("--keep", "1s", folder=small_disk)
    recorder.says("No space left")
    recorder.stop(status=1)
    assert "could not be written" in recorder.log.read_text() and not segments(small_disk)


@slow
@pytest.mark.parametrize("cause", [errno.EIO, errno.EROFS, errno.EDQUOT])
def test_it_outlasts_errors(record, folder, tmp_path, cause):
    flag, library = tmp_path / "flag", workload("failing_sync.c", "-shared", "-fPIC")
    recorder = record(env=os.environ | {"LD_PRELOAD": str(library), "FAILING_SYNC": str(flag)})
    recorder.writes(2)
    (tmp_path / "new").write_text(str(cause))
    (tmp_path / "new").rename(flag)
    recorder.says(os.strerror(cause))
    flag.unlink()
    recorder.says("again")
    recorder.stop()
    assert gaps(intervals(folder)) == ([] if cause == errno.EDQUOT else [stored.WRITE_FAILED])
    assert has_index(segments(folder)[-1])


@slow
def test_a_removed_folder_is_made_and_locked_again(record, folder):
    recorder = record()
    recorder.writes(2)
    recorder.process.send_signal(signal.SIGSTOP)
    shutil.rmtree(folder)
    recorder.process.send_signal(signal.SIGCONT)
    recorder.says("again")
    run("record", folder, "--", "true", status=1)
    recorder.stop()
    assert intervals(folder)[0].gap == stored.WRITE_FAILED and mode_of(folder) == 0o700


@slow
def test_segments_fit_the_limit_on_a_files_size(record, folder):
    recorder = record(launcher=["prlimit", "--fsize=12000"])
    recorder.until(lambda: len(segments(folder)) > 2, "three segments")
    recorder.stop()
    assert all(map(has_index, segments(folder))) and not gaps(intervals(folder))


@slow
@pytest.mark.background
def test_a_download_that_never_ends_does_not_hold_it_up(record, folder, spawn, tmp_path):
    need_debuginfod()
    nameless = spawn(workload("split.c", "-s")).pid
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        settings = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
        settings["no_proxy"] = "127.0.0.1"
        recorder = record("--debuginfod", "-d", 0.5, pid=nameless, env=os.environ | settings)
        with server.accept()[0] as client:
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000000\r\n\r\n")
            recorder.process.terminate()

            def has_ended():
                with contextlib.suppress(ConnectionError):
                    client.sendall(bytes(1000))
                return recorder.process.poll() is not None

            wait_for(has_ended, "it to end")
    assert recorder.process.returncode == 0 and has_index(*segments(folder))


@slow
@pytest.mark.parametrize("kind", ["closed", "broken", "full"])
def test_standard_error_does_not_matter(record, folder, kind):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    with open(reader) as far_end, open(writer, "w") as pipe:
        if kind == "broken":
            far_end.close()
        closing = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"] if kind == "closed" else []
        recorder = record(stderr=pipe, launcher=closing)
        recorder.writes(2)
        recorder.stop()
    assert has_index(*segments(folder))


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("", "no folder"),
        ("-- true", "no folder"),
        ("a b", "unexpected 'b'"),
        ("a --json", "'--json' is not for ptop record"),
        ("a -o b", "'-o' .* is not for"),
        ("a --per-socket", "'--per-socket' is not for"),
        ("a --keep 7", "--keep '7' lacks a unit"),
        ("a --keep 3M", "ambiguous"),
        ("a --keep -1d", "not a length of time"),
        ("a --keep 0s", "keep nothing"),
        ("a --max-size 100", "--max-size '100' lacks a unit"),
        ("a --max-size 1,5G", "not a size"),
        ("a --max-size 1K", "hold nothing"),
        ("a -F 9 -c 9", "both set the rate"),
    ],
)
def test_wrong_usage_is_refused_before_anything_is_made(tmp_path, arguments, words):
    errors = run("record", *arguments.split(), status=2, cwd=tmp_path).stderr
    assert re.search(words, errors) and errors.count("\n") == 1 and not list(tmp_path.iterdir())


@slow
def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path):
    analyze, unit = need_program("systemd-analyze"), stored.write_unit(tmp_path, PTOP)
    verified = subprocess.run([analyze, "verify", "--man=no", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and unit.name not in verified.stderr
    command = analyze, "security", "--offline=true", "--threshold=35", unit
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
