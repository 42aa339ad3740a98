"""The child processes that parse DWARF: what they can do, and when there are any."""

import json
import os
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from support.batch import summary
from support.conditions import need_program, need_root, wait_for
from support.elf_files import read_section, replace_section
from support.naming import has_notice, install, tool
from support.paths import PTOP
from support.watching import STRANGER, as_user, results, watch
from support.workloads import compile_workload, workload

LINES = "-K", "-d", 0.1, "--sort", "dso,srcline"


def children(ptop, name="ptop-dwarf"):
    """The pids of its live children of that name."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            if re.search(rf"\({name}\) [^Z] {ptop.pid} ", path.read_text()):
                found.append(int(path.parent.name))
        except OSError:
            pass
    return found


def has_lines(report, dso):
    return any(row["dso"] == dso and "??" not in row["srcline"] for row in report["rows"])


def await_report(ptop, condition):
    assert any(condition(json.loads(line)) for line in ptop.stdout), ptop.stderr.read()


def watch_lines(spawn, target, **options):
    ptop = watch(spawn, *LINES, "-n", 600, "-p", target.pid, **options)
    await_report(ptop, lambda report: has_lines(report, "split"))
    return ptop


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.split() for key, _, value in (line.partition(":") for line in lines)}


def check_confined(pid, uid):
    status = status_of(pid)
    assert set(status["Uid"]) == set(status["Gid"]) == {str(uid)}
    assert {int(status[key][0], 16) for key in ("CapInh", "CapPrm", "CapEff", "CapAmb")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])
    assert set(os.listdir(f"/proc/{pid}/fd")) <= {"0", "2"}  # a sanitizer reports on the second
    assert b"PATH=/" not in Path(f"/proc/{pid}/environ").read_bytes().replace(b"_PATH", b"")
    # The files of a process that cannot be traced belong to root.
    assert os.stat(f"/proc/{pid}/mem").st_uid == 0
    assert re.search(r"data size +\d+ +\d+ ", Path(f"/proc/{pid}/limits").read_text())


def test_the_child_has_no_privileges_and_dies_with_ptop(spawn):
    need_root()
    launcher = "setpriv", "--groups=7"
    ptop = watch_lines(spawn, spawn(workload("split.c")), launcher=launcher)
    pids = children(ptop)
    assert pids
    for pid in pids:
        check_confined(pid, 65535)
        assert status_of(pid)["Groups"] == []
        assert re.search(r"cpu time +20 +20 ", Path(f"/proc/{pid}/limits").read_text())
        # Stopped, it would not notice that its socket has closed.
        os.kill(pid, signal.SIGSTOP)
    ptop.kill()

    def is_dead(pid):
        try:
            return status_of(pid)["State"][0] == "Z"
        except OSError:
            return True

    wait_for(lambda: all(map(is_dead, pids)), "the children to die")


def test_the_demangler_s_child_is_confined_too(spawn):
    need_root()
    program = workload("split.c", "-Dhot_a=_ZN1a1bIRefusedEEv")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    ptop = spawn(PTOP, "lookup", program, **pipes)
    print("_ZN1a1bIRefusedEEv", file=ptop.stdin, flush=True)
    assert "Refused" in ptop.stdout.readline()
    (child,) = children(ptop, "ptop-demangle")
    check_confined(child, 65535)


@pytest.mark.slow
def test_root_that_cannot_change_its_user_still_has_lines(spawn):
    need_root()
    launcher = "setpriv", "--bounding-set=-setuid,-setgid"
    ptop = watch_lines(spawn, spawn(workload("split.c")), launcher=launcher)
    check_confined(children(ptop)[0], 0)


@pytest.mark.slow
def test_so_has_another_user_whose_ptop_has_been_deleted(spawn, public):
    need_root()
    program, target = public(PTOP), public(workload("split.c"))
    user = [*as_user(STRANGER), "--inh-caps=+sys_admin", "--ambient-caps=+sys_admin"]
    shell = spawn(*as_user(STRANGER), "sh", "-c", f"read go; exec {target}", stdin=subprocess.PIPE)
    ptop = watch(spawn, *LINES, "-n", 600, "-p", shell.pid, launcher=user, program=program)
    os.unlink(program)
    shell.stdin.close()
    await_report(ptop, lambda report: has_lines(report, "split"))
    check_confined(children(ptop)[0], STRANGER)


def maps_dwarf_of(ptop, program):
    return any(str(program) in Path(f"/proc/{pid}/maps").read_text() for pid in children(ptop))


@pytest.mark.slow
@pytest.mark.parametrize("flags, strip", [((), False), (("-g", "--sort", "symbol,srcline"), True)])
def test_there_is_no_child_for_flat_names_or_for_a_file_with_no_dwarf(
    spawn, tmp_path, flags, strip
):
    need_root()
    program = install(workload("split.c"), tmp_path / "split")
    if strip:
        tool("strip", "-g", program)
    ptop = watch(spawn, "-K", "-d", 0.1, "-n", 600, *flags, "-p", spawn(program).pid)
    for _ in range(3):
        await_report(ptop, lambda report: any(row["symbol"] == "hot_a" for row in report["rows"]))
    assert not (maps_dwarf_of(ptop, program) if strip else children(ptop))


@pytest.mark.slow
def test_many_files_do_not_mean_many_children(spawn, tmp_path):
    names = [f"split{n}" for n in range(24)]
    for name in names:
        shutil.copy(workload("split.c"), tmp_path / name)
    script = "; ".join(f"./{name} 0.03" for name in names) + "; exec sleep 60"
    ptop = watch(spawn, *LINES, "--", "sh", "-c", script, cwd=tmp_path)
    await_report(ptop, lambda report: has_lines(report, names[-1]))
    # 16 idle ones are kept. A few more may be at work, or not have died yet.
    assert 0 < len(children(ptop)) <= 20
    results(ptop, signal.SIGINT)


@pytest.mark.slow
def test_the_child_is_no_target_even_if_ptop_descends_from_one(spawn):
    script = (
        f"{workload('split.c')} & {PTOP} --json -d 0.1 -n 10 -s comm,dso,srcline -p $$; kill $!"
    )
    reports = results(
        spawn("sh", "-c", script, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    )
    assert any(has_lines(report, "split") for report in reports)
    assert not any("ptop" in row["comm"] for report in reports for row in report["rows"])


@pytest.mark.slow
def test_a_damaged_file_costs_only_its_own_lines(tmp_path):
    bad = install(workload("split.c", "-gdwarf-5"), tmp_path / "bad")
    if b".debug_line_str" not in bad.read_bytes():
        pytest.skip("needs gcc 11")
    unterminated = read_section(bad, ".debug_line_str").replace(b"\0", b"x")
    replace_section(bad, ".debug_line_str", unterminated)
    report = summary(*LINES, "--", "sh", "-c", f"{bad} 0.1; {workload('split.c')} 0.1")
    assert has_lines(report, "split") and not has_lines(report, "bad")
    assert has_notice(report, "bad lacks", "damaged") and not has_notice(report, "split lacks")


@pytest.mark.slow
def test_units_that_would_take_quadratic_time_are_refused(tmp_path):
    """Each of 50,000 units starts its abbreviations one entry further into the same table."""
    bad = install(workload("split.c"), tmp_path / "bad")
    units = b"".join(struct.pack("<IHIBB", 8, 4, 5 * n, 8, 1) for n in range(50000))
    replace_section(bad, ".debug_abbrev", b"\1\x11\0\0\0" * 400000 + b"\0")
    replace_section(bad, ".debug_info", units)
    report = summary(*LINES, "--", bad, 0.1)
    assert any(text.endswith("its DWARF is damaged") for text in report["notices"])


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_package_of_dwarf_5_is_found_under_symfs(tmp_path, compiler):
    symfs = tmp_path / "symfs"
    symfs.mkdir()
    flags = "-gdwarf-5", "-gsplit-dwarf", "-c"
    compile_workload("hot_line.c", tmp_path / "hot.o", *flags, "-w", compiler=compiler)
    tool("gcc", "-pthread", "-o", tmp_path / "hot", tmp_path / "hot.o")
    tool(need_program("llvm-dwp"), "-o", symfs / "hot.dwp", tmp_path / "hot.dwo")
    (tmp_path / "hot.dwo").unlink()
    report = summary("-K", "--symfs", symfs, "--sort", "function", "--", tmp_path / "hot", 0.2)
    assert any(row["function"] == "stir" for row in report["rows"])
