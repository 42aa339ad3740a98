"""Modules, BPF programs, hidden addresses, and file systems that only a guest may mount.

A guest's clock runs on while its host is busy, so these tests are about names and not shares.
"""

import json
import re

import pytest

from guest.machine import on_one_kernel, quote
from support.conditions import need_program
from support.naming import build_id, has_notice, samples, split
from support.noise import measured


def top(report):
    return " ".join(f"{row['dso']}:{row['symbol']}={row['samples']}" for row in report["rows"][:8])


def named(report, dso, pattern):
    rows = [row for row in report["rows"] if row["dso"] == dso]
    return sum(row["samples"] for row in rows if re.search(pattern, row["symbol"]))


def assert_named(report, prefix):
    own = {"build_id": build_id(split(prefix=prefix))}
    hot = sum(samples(report, symbol=f"{prefix}_{end}", **own) for end in "ab")
    assert measured(hot, top(report)) > 0.8 * samples(report, **own)


@pytest.mark.parametrize("flags", [[], ["--no-bpf"]], ids=["bpf", "kallsyms"])
def test_modules_are_dsos_also_when_loaded_later(x86, flags):
    for module in "algif_hash", "wp512", "rmd160":
        x86.load_module(module)
    x86.run("/bb/rmmod rmd160")
    hash_with = x86.workload("kernel_hash.c")
    both = f"{hash_with} wp512 16; /bb/insmod rmd160.ko; {hash_with} rmd160 32"
    report = x86.summary(*flags, "--", "sh", "-ec", both)
    for module in "wp512", "rmd160":
        assert measured(named(report, f"[{module}]", f"^{module}_"), top(report)) > 10
        assert named(report, f"[{module}]", "^0x") == 0
    answer = json.loads(
        x86.run(quote(x86.ptop, "lookup", "--json", "kernel", "wp512_update")).stdout
    )
    assert answer["start"][2:] in x86.run("grep -w wp512_update /proc/kallsyms").stdout


def test_bpf_names_the_kernel_and_a_module_without_kallsyms(x86):
    for module in "algif_hash", "wp512":
        x86.load_module(module)
    x86.run("/bb/mount -o bind /dev/null /proc/kallsyms")
    try:
        report = x86.summary("--", x86.workload("kernel_hash.c"), "wp512", 16)
    finally:
        x86.run("/bb/umount /proc/kallsyms")
    assert measured(named(report, "[wp512]", "^wp512_"), top(report)) > 10
    assert named(report, "[kernel]", "^[a-z_]") == samples(report, dso="[kernel]"), top(report)


def test_bpf_programs_as_they_come_and_go(x86):
    spin = x86.workload("bpf_spin.c")
    resident = x86.start(spin, 10**9, "resident")
    x86.run("until grep -q _resident /proc/kallsyms; do sleep 0.1; done")
    report = x86.summary("-a", "--", spin, 50, "first", "second")
    x86.run(f"kill {resident}")
    counts = [
        named(report, "[bpf]", f"^bpf_prog_.*_{name}$") for name in ("resident", "first", "second")
    ]
    assert measured(sum(counts)) == pytest.approx(samples(report, dso="[bpf]"), rel=0.02)
    assert measured(min(counts), top(report)) > 10
    assert measured(named(report, "[kernel]", "^0x"), top(report)) < 0.1 * sum(counts)


def test_hidden_addresses_are_one_row_and_a_notice(x86):
    x86.run("echo 2 >/proc/sys/kernel/kptr_restrict")
    try:
        report = x86.summary("--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=20")
        refusal = x86.run(quote(x86.ptop, "lookup", "kernel", "schedule"), status=1).stderr
    finally:
        x86.run("echo 0 >/proc/sys/kernel/kptr_restrict")
    assert [row["symbol"] for row in report["rows"] if row["dso"] == "[kernel]"] == ["[kernel]"]
    assert has_notice(report, "kptr_restrict") and "kptr_restrict" in refusal


def test_the_vdso_has_no_nameless_helpers(x86):
    pid = x86.start(x86.workload("clock_loop.c"))
    report = x86.summary("-p", pid, "-n", 2)
    x86.run(f"kill {pid}")
    assert named(report, "[vdso]", "clock_gettime") == samples(report, dso="[vdso]"), top(report)
    assert measured(samples(report, dso="[vdso]"), top(report), may_be_zero=True) > 0


@on_one_kernel
def test_btrfs_subvolumes_whose_files_share_an_inode_number(x86):
    for module in "crc32c_generic", "btrfs", "loop":
        x86.load_module(module)
    with open(x86.share / "btrfs.img", "wb") as disk:
        disk.truncate(16 << 20)
    mkfs, btrfs = need_program("mkfs.btrfs"), need_program("btrfs")
    (x86.share / "subvolumes").write_text(
        f"""cp btrfs.img /tmp; {mkfs} -q --mixed /tmp/btrfs.img >/dev/null; mkdir -p /tmp/disk
        /bb/mount -t btrfs -o loop /tmp/btrfs.img /tmp/disk; cd /tmp/disk
        {btrfs} -q subvolume create one; {btrfs} -q subvolume create two
        cp {split(prefix="one")} one/app; cp {split(prefix="two")} two/app
        [ $(stat -c %i one/app) = $(stat -c %i two/app) ]
        for name in one two; do
            unshare -m sh -ec "/bb/mount -o bind $name /tmp/disk; exec /tmp/disk/app 1" &
        done
        wait"""
    )
    report = x86.summary("--", "unshare", "-m", "sh", "-e", "subvolumes")
    for name in "one", "two":
        assert_named(report, name)


def test_an_overlay_whose_layers_are_on_different_file_systems(x86):
    x86.load_module("overlay")
    (x86.share / "layers").write_text(
        f"""mkdir -p /tmp/layers; /bb/mount -t tmpfs none /tmp/layers; cd /tmp/layers
        mkdir lower upper work root; /bb/mount -t tmpfs none lower; cp {split()} lower/app
        /bb/mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none root
        root/app 1; touch root/app; root/app 1"""
    )
    assert_named(x86.summary("--", "unshare", "-m", "sh", "-e", "layers"), "hot")
