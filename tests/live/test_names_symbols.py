"""Where names come from when a file has lost its own, and how they read."""

import lzma
import os
import re
import socket
import subprocess
import tempfile

import pytest

from support import sanitizers
from support.batch import run
from support.conditions import need_program, need_root, wait_for
from support.naming import (
    SECONDS,
    Watcher,
    assert_split,
    attach,
    build_id,
    has_notice,
    install,
    lookup,
    mappings,
    names,
    profile,
    samples,
    script,
    split,
    tool,
)
from support.paths import PTOP, WORKLOADS
from support.workloads import workload

NO_ID = "-Wl,--build-id=none"


def strip_apart(built, folder, *objcopy_flags, link=True):
    """folder/app, stripped, and folder/app.debug."""
    app, debug = install(built, folder / "app"), folder / "app.debug"
    tool("objcopy", "--only-keep-debug", *objcopy_flags, app, debug)
    tool("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug}"] * link, app)
    return app, debug


def move(path, to):
    to.parent.mkdir(parents=True, exist_ok=True)
    return path.replace(to)


def by_build_id(root, program):
    digits = build_id(program)
    return root / "usr/lib/debug/.build-id" / digits[:2] / f"{digits[2:]}.debug"


def unnamed(program):
    """What hot_a and hot_b are called once the program is stripped."""
    return [f"fn@{answer['start']}" for answer in lookup(program, "hot_a", "hot_b")]


def test_stripped_code_is_one_row_a_function(tmp_path):
    app, debug = strip_apart(split(), tmp_path)
    debug.unlink()
    report = profile(app, SECONDS)
    assert_split(report, *unnamed(split()), dso="app")
    assert has_notice(report, "app has no symbols", "debug package")


def test_a_file_with_no_section_headers(tmp_path):
    app = install(split("-rdynamic", "-Wl,--hash-style=gnu"), tmp_path / "app")
    with app.open("r+b") as file:
        for offset, size in (40, 8), (60, 4):  # e_shoff; e_shnum and e_shstrndx
            os.pwrite(file.fileno(), bytes(size), offset)
    assert_split(profile(app, SECONDS), dso="app")


@pytest.mark.parametrize("flags", [(), (NO_ID,)], ids=["build id", "checksum"])
def test_a_debug_link(tmp_path, flags):
    app, debug = strip_apart(split(*flags), tmp_path, "--compress-debug-sections")
    move(debug, tmp_path / ".debug" / debug.name)
    assert_split(profile(app, SECONDS), dso="app")


@pytest.mark.parametrize("flags", [(), (NO_ID,)], ids=["build id", "checksum"])
def test_a_stale_debug_file_is_not_believed(tmp_path, flags):
    app, debug = strip_apart(split(*flags), tmp_path)
    tool("objcopy", "--only-keep-debug", split(*flags, prefix="old"), debug)
    report = profile(app, SECONDS)
    assert_split(report, *unnamed(split(*flags)), dso="app")
    assert has_notice(report, str(debug), "another build")


def test_a_debug_file_by_build_id_under_symfs(tmp_path):
    app, debug = strip_apart(split(), tmp_path, link=False)
    move(debug, by_build_id(tmp_path / "symfs", app))
    assert_split(profile(app, SECONDS, flags=["--symfs", tmp_path / "symfs"]), dso="app")


@pytest.mark.parametrize("flags", [(), (NO_ID,)], ids=["build id", "same code"])
def test_an_unstripped_copy_under_symfs(tmp_path, flags):
    app, _ = strip_apart(split(*flags), tmp_path, link=False)
    copy = install(split(*flags), tmp_path / "symfs" / app.relative_to("/"))
    symfs = "--symfs", tmp_path / "symfs"
    assert names(app, "hot_a", flags=symfs) == ["hot_a"]
    install(split(*flags, "-O1"), copy)
    assert names(app, "hot_a", flags=symfs) == [None]


def test_a_debug_file_that_is_installed_later(spawn, tmp_path):
    app, debug = strip_apart(split(), tmp_path)
    aside = move(debug, tmp_path / "aside")
    watcher = Watcher(spawn, "--", app)
    watcher.until(lambda report: samples(report, symbol=unnamed(split())[0]))
    move(aside, debug)
    watcher.until(lambda report: samples(report, symbol="hot_a"))


def test_links_in_a_container_resolve_inside_it(tmp_path):
    need_root()
    root = tmp_path / "root"
    app, debug = strip_apart(split("-static"), root, link=False)
    outside = move(debug, tmp_path / "app.debug")
    by_build_id(root, app).parent.mkdir(parents=True)
    by_build_id(root, app).symlink_to(outside)
    assert_split(script(f"chroot {root} /app {SECONDS}"), *unnamed(split("-static")))
    move(outside, root / outside.relative_to("/"))
    assert_split(script(f"chroot {root} /app {SECONDS}"))


def test_minidebuginfo(tmp_path):
    app, debug = strip_apart(split(), tmp_path, link=False)
    tool("objcopy", "--strip-all", "-K", "hot_a", "-K", "hot_b", debug)
    debug.write_bytes(lzma.compress(debug.read_bytes()))
    tool("objcopy", "--add-section", f".gnu_debugdata={debug}", app)
    debug.unlink()
    assert_split(profile(app, SECONDS), dso="app")


def test_cxx_names_are_whole_in_json():
    (hottest, *_) = profile(workload("cart.cc"), SECONDS)["rows"]
    assert re.fullmatch(r"shop::Cart<std::map<.*> >::total\(.*\) const", hottest["symbol"])
    (hottest, *_) = profile(workload("cart.cc"), 0.05, flags=["--no-demangle"])["rows"]
    assert hottest["symbol"].startswith("_ZNK4shop4Cart")


@pytest.mark.parametrize("flags", [(), pytest.param(("-m32",), marks=pytest.mark.slow)])
def test_the_vdso(flags):
    report = profile(workload("clock_loop.c", *flags), 1)
    (hottest, *_) = [row for row in report["rows"] if row["dso"] == "[vdso]"]
    assert "clock_gettime" in hottest["symbol"]


@pytest.mark.parametrize("flag", ["-no-pie", "-static", "-static-pie", "-fuse-ld=gold"])
def test_ways_of_linking(flag):
    assert_split(profile(split(flag), SECONDS), dso="split")


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["-fuse-ld=lld", "-fuse-ld=mold", "-m32"])
def test_other_linkers_and_32_bits(tmp_path, flag):
    assert_split(profile(split(flag), SECONDS), dso="split")
    app, debug = strip_apart(split(flag), tmp_path)
    debug.unlink()
    assert_split(profile(app, SECONDS), *unnamed(split(flag)), dso="app")


@pytest.mark.slow
def test_compressed_symbol_tables(tmp_path):
    app = install(split(), tmp_path / "app")
    tool(need_program("eu-elfcompress"), "-q", "--force", "-n", ".symtab", "-n", ".strtab", app)
    assert_split(profile(app, SECONDS), dso="app")


@pytest.mark.slow
def test_a_debug_file_that_dwz_has_split(tmp_path):
    app, other = install(split(), tmp_path / "whole"), install(split("-O1"), tmp_path / "other")
    tool(need_program("dwz"), "-m", "shared.debug", app, other, cwd=tmp_path)
    app, _ = strip_apart(app, tmp_path)
    report = profile(app, SECONDS, flags=["-s", "symbol,srcline"])
    assert_split(report)
    assert "burn.h:" in report["rows"][0]["srcline"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        ["-ldflags=-s -w"],
        ["-ldflags=-s -w", "-buildmode=pie"],
        ["-ldflags=-s -w -linkmode=external", "-buildmode=pie"],
    ],
    ids=["plain", "pie", "external"],
)
def test_stripped_go(spawn, tmp_path, flags):
    tool(need_program("go"), "build", *flags, "-o", tmp_path / "app", WORKLOADS / "split.go")
    process = spawn(tmp_path / "app")
    assert_split(attach(spawn, process.pid), "main.hotA", "main.(*Worker).hotB", dso="app")
    assert any(line["symbols"] == "Go table" for line in mappings(process.pid))


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust(spawn, tmp_path, flags):
    tool(need_program("rustc"), "-O", *flags, "-o", tmp_path / "app", WORKLOADS / "tally.rs")
    (hottest, *_) = attach(spawn, spawn(tmp_path / "app").pid)["rows"]
    assert re.fullmatch(r"<tally::Tally<\w+> as tally::Count>::count", hottest["symbol"])


@pytest.mark.slow
def test_debuginfod(spawn, tmp_path):
    need_root()
    app, debug = strip_apart(split(), tmp_path, link=False)
    move(debug, tmp_path / "served" / debug.name)
    # The server listens on every address, so it gets a network that has only loopback.
    serve = f"{need_program('ip')} link set lo up; exec $0 -F -d :memory: -p 8002 served 2>log"
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **sanitizers.environment()}
    command = "unshare", "--net", "sh", "-ec", serve, need_program("debuginfod")
    server = spawn(*command, env=environment, cwd=tmp_path)
    wait_for(lambda: (tmp_path / "log").exists(), "the server's network")
    inside = "nsenter", "--net", "-t", server.pid
    environment["DEBUGINFOD_URLS"] = "http://127.0.0.1:8002"

    def is_indexed():
        cache = tempfile.mkdtemp(dir=tmp_path)  # it remembers misses too
        find = [*map(str, inside), "debuginfod-find", "debuginfo", build_id(app)]
        options = {"env": {**environment, "HOME": cache}, "capture_output": True}
        return subprocess.run(find, **options).returncode == 0

    wait_for(is_indexed, "the server to find the file")
    watcher = Watcher(spawn, "--debuginfod", "--", app, ptop=(*inside, PTOP), env=environment)
    watcher.until(lambda report: samples(report, symbol="hot_a"))
    assert_split(watcher.gather(), dso="app")


def test_debuginfod_with_no_server_says_so(tmp_path):
    app, _ = strip_apart(split(), tmp_path, link=False)
    result = run("lookup", "--debuginfod", app, "hot_a", env=sanitizers.environment())
    assert "DEBUGINFOD_URLS" in result.stderr


def test_no_server_is_asked_by_default(tmp_path):
    app, debug = strip_apart(split(), tmp_path, link=False)
    debug.unlink()
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        environment = {**os.environ, "DEBUGINFOD_URLS": url}
        profile(app, SECONDS, flags=["-g", "-s", "symbol,srcline"], env=environment)
        run("lookup", app, "hot_a", env=environment)
        with pytest.raises(BlockingIOError):
            server.accept()
