"""ptop maps, held against /proc."""

from pathlib import Path

from support.batch import run
from support.conditions import wait_for
from support.naming import build_id, install, mappings, split
from support.workloads import workload


def started(spawn, *command):
    pid = spawn(*command).pid
    wait_for(lambda: int(Path(f"/proc/{pid}/stat").read_text().split()[13]) > 1, "it to run")
    return pid


def code_of(pid, path):
    (line,) = [m for m in mappings(pid) if m["path"] == path and "x" in m["permissions"]]
    return line


def test_it_lists_what_proc_does(spawn):
    pid = started(spawn, split())
    expected = [line.split()[:5] for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    assert expected == [
        [
            f"{int(line['start'], 16):08x}-{int(line['end'], 16):08x}",
            line["permissions"],
            f"{int(line['offset'], 16):08x}",
            f"{line['major']:02x}:{line['minor']:02x}",
            str(line["inode"]),
        ]
        for line in mappings(pid)
    ]
    assert code_of(pid, "[vdso]")["build_id"]


def test_a_deleted_program_keeps_its_build_id_and_symbols(spawn, tmp_path):
    app = install(split(), tmp_path / "app")
    pid = started(spawn, app)
    app.unlink()
    line = code_of(pid, str(app))
    assert (line["deleted"], line["symbols"], line["advice"]) == (True, "symtab", None)
    assert line["build_id"] == build_id(split())


def test_it_says_why_names_are_missing(spawn, tmp_path):
    app = install(workload("jit.c", "-s"), tmp_path / "a\x1b[2Jb")
    pid = started(spawn, app, "none", ":0:1000")
    assert (code_of(pid, str(app))["symbols"], code_of(pid, None)["symbols"]) == (
        "stripped",
        "no map",
    )
    text = run("maps", pid).stdout
    assert "a\\x1b[2Jb has no symbols" in text and f"/tmp/perf-{pid}.map" in text
    assert "\x1b" not in text and build_id(app) in text


def test_wrong_usage():
    for arguments in [], ["bash"], ["4194305"], ["1", "2"]:
        (line,) = run("maps", *arguments, status=2).stderr.splitlines()
        assert all(f"'{word}'" in line for word in arguments[-1:])
