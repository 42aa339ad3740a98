"""Libraries that are mapped from inside an archive, and files that a recording cannot verify."""

import os
import zipfile

import pytest

from support.batch import summary
from support.conditions import wait_for
from support.naming import SECONDS, assert_split, has_notice, install, lookup, mappings
from support.naming import profile, samples, split
from support.perf_data import Event, file_form
from support.stacks import CUT, sample_stacks
from support.workloads import workload

PAGE = os.sysconf("SC_PAGESIZE")


def library(name, rounds):
    flags = "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-e,enter", "-fomit-frame-pointer"
    return workload("archived.c", f"-DWORK={name}", f"-DROUNDS={rounds}", *flags)


def pack(path):
    """The offsets of two libraries, whose hot_a and hot_b lie at one address."""
    starts = []
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("classes.dex", "dex")
        for name, rounds in ("hot_a", 7000000), ("hot_b", 3000000):
            member = zipfile.ZipInfo(f"lib/lib{name}.so")
            unpadded = archive.fp.tell() + zipfile.sizeFileHeader + len(member.filename)
            member.extra = bytes(-unpadded % PAGE)
            starts.append(unpadded + len(member.extra))
            archive.writestr(member, library(name, rounds).read_bytes())
    return starts


def command(path, seconds=SECONDS):
    return workload("archived.c"), path, seconds, *pack(path)


def test_each_library_of_an_archive_has_its_own_names(tmp_path):
    assert_split(profile(*command(tmp_path / "app.apk")))


@pytest.mark.slow
def test_they_have_their_unwind_tables_and_lines(tmp_path):
    stacks = sample_stacks("--", *command(tmp_path / "app.jar"))
    for name in "hot_a", "hot_b":
        found = stacks.through(name)
        assert found.matching(f";main;enter;{name}").total == found.total > 0, found
        assert found.percent(CUT) == 0, found
    report = profile(*command(tmp_path / "app.zip"), flags=("-s", "symbol,srcline"))
    lines = [row["srcline"] for row in report["rows"] if row["symbol"] == "hot_b"]
    assert lines and all("burn.h:" in line or "archived.c:" in line for line in lines)


@pytest.mark.slow
def test_in_an_archive_of_an_unknown_kind_no_library_takes_another_s_names(tmp_path):
    report = profile(*command(tmp_path / "bundle"))
    named = samples(report, symbol="hot_a"), samples(report, symbol="hot_b")
    assert 0 in named and 0 < max(named) < 0.9 * samples(report, dso="bundle")


def test_maps_names_the_members(spawn, tmp_path):
    path = tmp_path / "app.apk"
    pid = spawn(*command(path, 100)).pid

    def members():
        return {row["symbols_path"] for row in mappings(pid) if row["path"] == str(path)} - {None}

    wait_for(lambda: len(members()) == 2, "both libraries")
    assert members() == {f"{path}!/lib/libhot_a.so", f"{path}!/lib/libhot_b.so"}


def replay(tmp_path, path, offset):
    """The report of a recording with no build id, and one sample at that offset of the file."""
    event = Event()
    records = [event.map(path, offset=offset & -PAGE), event.sample(1, ip=0x1000 + offset % PAGE)]
    (tmp_path / "perf.data").write_bytes(file_form([event], records))
    return summary("-i", tmp_path / "perf.data", "--symfs", tmp_path / "root", "-s", "symbol")


def start_of(path, name):
    return int(lookup(path, name)[0]["start"], 16)


def test_a_file_at_its_exact_path_under_symfs_is_believed_and_marked(tmp_path):
    offset = start_of(install(split(), tmp_path / "root/srv/app"), "hot_a")
    report = replay(tmp_path, "/srv/app", offset)
    assert samples(report, symbol="hot_a") == 1 and has_notice(report, "unverified", "root/srv/app")

    install(split(), tmp_path / "root/app")
    report = replay(tmp_path, "/opt/app", offset)
    assert not samples(report, symbol="hot_a") and has_notice(report, "no build id", "--symfs")
    assert has_notice(replay(tmp_path, "/srv/app", offset + (1 << 24)), "another build")


def test_so_is_an_archive(tmp_path):
    (tmp_path / "root").mkdir()
    offset = pack(tmp_path / "root/app.apk")[1] + start_of(library("hot_b", 3000000), "hot_b")
    assert samples(replay(tmp_path, "/app.apk", offset), symbol="hot_b") == 1
