"""A file system that does not answer costs only the names that are on it.

Every wait here can be killed. Those that cannot are in tests/guest/test_stuck.py.
"""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from screen.driver import Panes
from support.conditions import need_kernel_symbols, need_root, wait_for
from support.naming import install, samples, split, tool
from support.noise import measured
from support.paths import PTOP, WORKLOADS
from support.stuck import ReportFile, loading_dsos, says_stuck
from support.watching import ready
from support.workloads import workload

pytestmark = pytest.mark.background


class Mount:
    """A FUSE mount in a namespace of its own, whose every file is the program."""

    def __init__(self, spawn, folder):
        self.spawn, self.folder = spawn, folder
        self.path, self.flag = folder / "mount", folder / "flag"
        self.path.mkdir()
        command = workload("hung_mount.c"), self.path, split(prefix="far"), self.flag
        self.enter = "nsenter", "-m", "-t", ready(spawn, "unshare", "-m", *command).pid

    def run(self, count=1):
        """The pids of processes that run a file each, and need nothing more from the mount."""
        paths = [self.path / f"prog{index}" for index in range(count)]
        tool(*self.enter, "cksum", *paths)
        # In one session, since the scheduler may give each session an equal share.
        script = 'for path; do nice "$path" & echo $!; done; wait'
        shell = self.spawn(*self.enter, "sh", "-c", script, "sh", *paths, stdout=subprocess.PIPE)
        pids = [int(shell.stdout.readline()) for _ in paths]
        wait_for(lambda: all(map(has_libc_from_exec, pids)), "the programs to start")
        return pids

    def hang(self, milliseconds=""):
        self.flag.write_text(str(milliseconds))

    def recover(self):
        self.flag.unlink()

    def watch(self, *arguments):
        output = self.folder / "reports"
        with output.open("w") as file:
            command = PTOP, "--json", "-d", 0.2, "-F", 499, *arguments
            self.ptop = self.spawn(*self.enter, *command, stdout=file)
        return ReportFile(output.read_text)


def has_libc_from_exec(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    return "/mount/prog" in maps and "libc" in maps


@pytest.fixture
def mount(spawn, tmp_path):
    need_root()
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs /dev/fuse")
    return Mount(spawn, tmp_path)


def pid_list(*pids):
    return ",".join(map(str, pids))


def seconds_to_end(process):
    began = time.monotonic()
    process.terminate()
    assert process.wait(20) == 0
    return time.monotonic() - began


def test_a_hung_file_is_named_in_a_notice_and_read_when_it_answers(mount, spawn):
    need_kernel_symbols()
    (far,) = mount.run()
    mount.hang()
    script = f"echo ready; read go; dd if=/dev/zero of=/dev/null & exec {split()}"
    later = ready(spawn, "sh", "-c", script)
    reports = mount.watch("-g", "-p", pid_list(far, later.pid))
    reports.until(lambda report: says_stuck(report, f"{mount.path}/prog0 does"), "the notice")
    later.stdin.close()
    report = reports.until(
        lambda report: all(samples(report, dso=dso) for dso in ("split", "[kernel]", "prog0")),
        "samples in each",
    )
    assert loading_dsos(report) == {"prog0"}
    reports.until(lambda report: samples(report, symbol="hot_a"), "the healthy program's names")
    mount.recover()
    reports.until(lambda report: samples(report, symbol="far_a"), "the file's names")
    reports.until(lambda report: not says_stuck(report), "the notice to go")


def test_many_hung_files_cost_neither_a_thread_nor_a_timeout_each(mount, spawn):
    far = mount.run(40)
    mount.hang()
    began = time.monotonic()
    reports = mount.watch("-g", "-p", pid_list(*far, spawn(split()).pid))
    seen = set()
    reports.until(lambda report: seen.update(loading_dsos(report)) or len(seen) == 40, "every file")
    reports.until(
        lambda report: says_stuck(report, "and others") and samples(report, symbol="hot_a"), "names"
    )
    assert measured(time.monotonic() - began) < 12
    assert len(os.listdir(f"/proc/{mount.ptop.pid}/task")) < 30
    assert measured(seconds_to_end(mount.ptop)) < 2


def test_a_slow_file_is_waited_for_with_no_notice(mount):
    (far,) = mount.run()
    mount.hang(300)
    report = mount.watch("-d", 0.5, "-n", 1, "-p", far).until(lambda report: True, "the report")
    assert samples(report, symbol="far_a") and not says_stuck(report)


def test_a_hung_debug_folder_leaves_a_program_its_own_names(mount, spawn):
    target = ready(spawn, "sh", "-c", f"echo ready; read go; exec {split('-g0')}")
    reports = mount.watch("--symfs", mount.path, "-p", target.pid)
    reports.until(lambda report: True, "a report")
    mount.hang()
    target.stdin.close()
    report = reports.until(lambda report: samples(report, dso="split"), "samples")
    assert not loading_dsos(report) and says_stuck(report, str(mount.path))
    reports.until(lambda report: samples(report, symbol="hot_a"), "its names")


@pytest.mark.slow
def test_a_file_that_hangs_while_it_is_open_costs_no_other_its_lines(mount, spawn, tmp_path):
    """A new process would wait to close its copy of that descriptor."""
    stuck = spawn(shutil.copy(split("-g0"), tmp_path / "prog7"))
    later = ready(spawn, "sh", "-c", f"echo ready; read go; exec {split()}")
    mount.hang("read")
    pids = pid_list(stuck.pid, later.pid)
    reports = mount.watch("--symfs", mount.path, "-s", "dso,srcline", "-p", pids)
    reports.until(says_stuck, "the notice")
    later.stdin.close()
    reports.until(lambda report: any(".h:" in row["srcline"] for row in report["rows"]), "lines", 8)


def test_a_command_that_cannot_start_does_not_keep_ptop_from_ending(mount):
    mount.hang()
    mount.watch("--", mount.path / "prog0").until(lambda report: True, "a report")
    assert measured(seconds_to_end(mount.ptop)) < 2


def test_the_screen_tells_of_a_hung_source_file_and_quits(mount, spawn, tmp_path):
    source = install(WORKLOADS / "split.c", tmp_path / "source" / "split.c")
    flags = "-O2", "-g", f"-I{WORKLOADS}", f"-fdebug-prefix-map={source.parent}={mount.path}"
    subprocess.run(["gcc", *flags, source, "-o", tmp_path / "near"], check=True)
    (far,) = mount.run()
    targets = pid_list(far, spawn(*mount.enter, tmp_path / "near").pid)
    mount.hang()
    command = [*mount.enter, PTOP, "--no-signals", "-d", 0.2, "-p", targets]
    with Panes(command, columns=200, lines=40) as screen:
        screen.wait_for("prog0 does not answer")
        screen.wait_for("hot_a")
        screen.freeze()
        screen.select("hot_a")
        screen.press("a")
        screen.wait_for("split.c does not answer")
        screen.press("q", "q")
        assert screen.wait_exit() == 0
