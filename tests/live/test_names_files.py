"""Names come from the very file that was mapped, wherever it is and whatever became of it."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from support.batch import share, user_code
from support.conditions import need_root, wait_for
from support.naming import (
    SECONDS,
    Watcher,
    assert_split,
    attach,
    build_id,
    install,
    mappings,
    profile,
    samples,
    script,
    split,
)
from support.noise import measured
from support.paths import PTOP
from support.watching import open_files
from support.workloads import workload

LIBRARY = "-shared", "-fPIC", "-Dmain=run"
PRIVATE = "unshare", "--mount", "--pid", "--fork"
FROM_MEMFD = """
import os, sys
fd = os.memfd_create("in memory")
os.write(fd, open(sys.argv[1], "rb").read())
os.execve(fd, sys.argv[1:], {})
"""


def runs(pid, name):
    wait_for(lambda: name in Path(f"/proc/{pid}/maps").read_text(), f"{name} to be mapped")
    return pid


def rows_of(report, dso):
    return [row for row in report["rows"] if row["dso"].startswith(dso)]


def test_a_deleted_program(spawn, tmp_path):
    app = install(split(), tmp_path / "app")
    process = spawn(app)
    app.unlink()
    assert_split(attach(spawn, process.pid), path=str(app))


def test_a_deleted_library(spawn, tmp_path):
    need_root()
    library = install(split(*LIBRARY), tmp_path / "libgone.so")
    pid = runs(spawn(workload("reload.c"), library, 1000, "true").pid, library.name)
    library.unlink()
    assert_split(attach(spawn, pid), path=str(library))


def test_old_and_new_versions_side_by_side(spawn, tmp_path):
    app = install(split(prefix="old"), tmp_path / "app")
    old = spawn(app)
    install(split(prefix="new"), tmp_path / "next").replace(app)
    report = attach(spawn, old.pid, spawn(app).pid)
    assert_split(report, "old_a", "old_b", build_id=build_id(split(prefix="old")))
    assert_split(report, "new_a", "new_b", build_id=build_id(app))


def assert_follows_versions(watcher, folder, builds):
    """The command runs each version for a while, and then waits for a file of its name."""
    for name, built in builds.items():
        report = watcher.until(lambda report: samples(report, symbol=f"{name}_a"))
        named = [row for row in report["rows"] if row["symbol"] == f"{name}_a"]
        assert [row["build_id"] for row in named] == [build_id(built)]
        (folder / f"{name}.seen").touch()


@pytest.mark.parametrize("copy", ["cp", "cp -p"])
def test_a_program_overwritten_in_place(spawn, tmp_path, copy):
    builds = {name: install(split(prefix=name), tmp_path / name) for name in ("old", "new")}
    for built in builds.values():
        os.utime(built, (1, 1))
    assert builds["old"].stat().st_size == builds["new"].stat().st_size
    each = f"{copy} $name app; ./app 0.1; until [ -e $name.seen ]; do sleep 0.02; done"
    watcher = Watcher(
        spawn, "--", "sh", "-ec", f"for name in old new; do {each}; done", cwd=tmp_path
    )
    assert_follows_versions(watcher, tmp_path, builds)


def test_a_library_overwritten_and_loaded_again(spawn, tmp_path):
    library = tmp_path / "plugin.so"
    builds = {name: split(*LIBRARY, prefix=name) for name in ("old", "new")}
    first, second = (f"cp {built} {library}" for built in builds.values())
    later = f"until [ -e old.seen ]; do sleep 0.02; done; {second}"
    watcher = Watcher(spawn, "--", workload("reload.c"), library, 0.1, first, later, cwd=tmp_path)
    assert_follows_versions(watcher, tmp_path, builds)


@pytest.mark.slow
def test_a_library_overwritten_under_a_process_that_goes_on(spawn, tmp_path):
    library = install(split(*LIBRARY, "-Wl,-z,now", prefix="old"), tmp_path / "lib.so")
    watcher = Watcher(spawn, "--", workload("reload.c"), library, 1000, "true")
    watcher.until(lambda report: samples(report, symbol="old_a"))
    with library.open("r+b") as file:
        file.write(split(*LIBRARY, "-Wl,-z,now", prefix="new").read_bytes())
    watcher.until(lambda report: samples(report, symbol="new_a"))


def test_a_file_that_is_only_renamed_linked_or_chmodded_stays_one_dso(tmp_path):
    install(split(), tmp_path / "app")
    changes = "true", "chmod 700 app", "ln app other", "rm other"
    steps = "; ".join(f"{change}; ./app 0.05" for change in changes)
    report = script(f"{steps}; mv app moved", cwd=tmp_path, flags=["-s", "dso"])
    assert len(rows_of(report, "app")) == 1


def test_programs_that_live_20_ms_and_are_deleted(tmp_path):
    loop = f"for i in $(seq 15); do cp {split()} brief$i; ./brief$i 0.02; rm brief$i; done"
    report = {"rows": rows_of(script(loop, cwd=tmp_path), "brief")}
    assert_split(report)
    assert measured(sum(share(user_code(report), symbol=name) for name in ("hot_a", "hot_b"))) > 90


def test_a_program_run_from_a_memfd():
    report = profile(sys.executable, "-Sc", FROM_MEMFD, split(), 2 * SECONDS)
    assert_split(report, path="/memfd:in memory")


def test_a_process_whose_main_thread_has_exited(spawn, tmp_path):
    app = install(workload("leaderless.c"), tmp_path / "app")
    process = spawn(app)
    wait_for(lambda: ") Z " in Path(f"/proc/{process.pid}/stat").read_text(), "the exit")
    app.unlink()
    report = attach(spawn, process.pid)
    assert measured(share(user_code(report), symbol="orphan_work")) > 90
    assert any(line["symbols"] == "symtab" for line in mappings(process.pid))


def test_a_container_whose_path_is_another_program_outside(tmp_path):
    need_root()
    app = install(split(prefix="host"), tmp_path / "app")
    inside = f"mount -t tmpfs none {tmp_path}; cp {split(prefix='guest')} {app}; {app} {SECONDS}"
    report = script(inside, *PRIVATE)
    assert_split(report, "guest_a", "guest_b", path=str(app))


def test_containers_that_live_20_ms(tmp_path):
    need_root()
    inside = f"mount -t tmpfs none {tmp_path}; cp {split()} {tmp_path}/app; {tmp_path}/app 0.02"
    report = script(f"for i in $(seq 12); do {' '.join(PRIVATE)} sh -ec '{inside}'; done")
    assert_split(report, path=f"{tmp_path}/app")


def test_a_chroot_is_one_dso_whichever_way_it_was_found(spawn, tmp_path):
    need_root()
    install(split("-static"), tmp_path / "bin" / "jailed")
    early = runs(spawn("chroot", tmp_path, "/bin/jailed").pid, "jailed")
    shell = spawn("sh", "-c", f"read go; exec chroot {tmp_path} /bin/jailed", stdin=-1)
    watcher = Watcher(spawn, "-p", f"{early},{shell.pid}", "-s", "pid,dso,symbol")
    watcher.until(lambda report: samples(report, symbol="hot_a"))
    shell.stdin.close()
    watcher.until(lambda report: samples(report, pid=shell.pid, symbol="hot_a"))
    report = watcher.gather(800)
    assert_split(report)
    assert len({row["path"] for row in rows_of(report, "jailed")}) == 1


def test_an_image_layer_in_many_containers_is_one_dso(tmp_path):
    need_root()
    install(split(), tmp_path / "layer" / "app")
    (tmp_path / "own").mkdir()
    (tmp_path / "container").write_text(
        "mount -t tmpfs none own; mkdir own/upper own/work own/root\n"
        "mount -t overlay -o lowerdir=layer,upperdir=own/upper,workdir=own/work none own/root\n"
        "own/root/app 0.03\n"
    )
    many = f"for i in $(seq 12); do {' '.join(PRIVATE)} sh -e container & done; wait"
    report = script(many, cwd=tmp_path)
    assert_split(report, path=f"{tmp_path}/own/root/app")
    # A container that has gone before ptop gets a CPU can no longer show that it is an overlay.
    assert measured(len([row for row in report["rows"] if row["symbol"] == "hot_a"])) == 1


def test_two_tmpfs_files_with_one_path_and_inode_are_two_dsos(tmp_path):
    need_root()
    inside = f"mount -t tmpfs none {tmp_path}; cp $0 {tmp_path}/app; {tmp_path}/app {SECONDS}"
    start = f"{' '.join(PRIVATE)} sh -ec '{inside}'"
    report = script(f"{start} {split(prefix='one')} & {start} {split(prefix='two')}; wait")
    for name in "one", "two":
        assert_split(report, f"{name}_a", f"{name}_b", build_id=build_id(split(prefix=name)))


def test_a_path_with_any_bytes(tmp_path):
    app = install(split(), tmp_path / os.fsdecode(b"a b\n\xff\x1b[2J (deleted)x"))
    assert_split(profile(app, SECONDS))


@pytest.mark.parametrize("moved", ["before", "after"])
def test_text_on_huge_pages(spawn, moved):
    program = workload("huge_text.c", "-Wl,-z,max-page-size=0x200000")
    if moved == "after":
        report = profile(program, SECONDS)
    else:
        process = spawn(program, stdout=-1)
        assert process.stdout.readline() == b"moved\n"
        report = attach(spawn, process.pid)
    assert measured(share(user_code(report), dso="huge_text", symbol="moved_work")) > 80


def test_without_root(spawn):
    need_root()
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("only root has perf events here")
    if not shutil.which("setpriv"):
        pytest.skip("needs setpriv")
    nobody = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"
    with tempfile.TemporaryDirectory() as name:
        os.chmod(folder := Path(name), 0o755)
        ptop = *nobody, install(PTOP, folder / "ptop")
        app, host = install(split(), folder / "app"), install(workload("reload.c"), folder / "host")
        library = install(split(*LIBRARY, prefix="lib"), folder / "lib.so")
        deleted = runs(spawn(*nobody, app).pid, str(app))
        app.unlink()
        hosting = runs(spawn(*nobody, host, library, 1000, "true").pid, library.name)
        report = attach(spawn, deleted, hosting, ptop=ptop)
    assert_split(report, path=str(app))
    assert_split(report, "lib_a", "lib_b", path=str(library))


def test_descriptors_stay_bounded_under_churn(spawn, tmp_path):
    churn = f"for i in $(seq 60); do cp {split()} app$i; ./app$i 0.001; rm app$i; done; >done"
    limited = "prlimit", "--nofile=256", PTOP
    watcher = Watcher(spawn, "--", "sh", "-c", f"{churn}; sleep 100", ptop=limited, cwd=tmp_path)
    watcher.until(lambda _: (tmp_path / "done").exists())
    links = open_files(watcher.process.pid)
    assert 0 < sum(link.startswith(f"{tmp_path}/app") for link in links) <= 256 / 8


@pytest.mark.slow
@pytest.mark.background
def test_a_deleted_file_is_let_go_once_it_no_longer_runs(spawn, tmp_path):
    app = install(split(), tmp_path / "app")
    watcher = Watcher(spawn, "--", "sh", "-c", f"{app} 0.1; rm {app}; sleep 100")
    watcher.until(lambda _: not app.exists())
    watcher.until(lambda _: not any(str(app) in link for link in open_files(watcher.process.pid)))


def test_a_library_that_shrinks_while_it_is_read(tmp_path):
    """The workload dies of it, and ptop must not."""
    library = tmp_path / "lib.so"
    run = f"{workload('reload.c')} {library} 10 'cp {split(*LIBRARY)} {library}'"
    cut = (
        f"while ! grep -qs lib.so /proc/$!/maps; do :; done; sleep 0.0$i; truncate -s 900 {library}"
    )
    report = script(f"ulimit -c 0; for i in 0 1 2 4 8; do {run} & {cut}; wait; done", cwd=tmp_path)
    assert measured(len(rows_of(report, "lib.so")), may_be_zero=True) > 0
