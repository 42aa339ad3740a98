"""The recorder on the whole system: under systemd, and on a disk that stalls or loses power."""

import shutil
import subprocess
import time

import pytest

from guest.machine import on_one_kernel, quote
from support import segments as stored
from support.batch import share, summary
from support.conditions import need_program
from support.segments import gaps, has_index, intervals, intervals_in, number_of, segments

pytestmark = on_one_kernel

# A manager of root's own confines a unit as the system's does, and starts far sooner.
MANAGER = """
mkdir -p /run/systemd/system /run/user/0 /sys/fs/cgroup/manager /tmp/units/ptop-record.service.d
cp ptop-record.service /tmp/units
cd /tmp/units
echo '[Unit]' >basic.target
cat >ptop-record.service.d/test.conf <<END
[Service]
StandardOutput=append:/tmp/log
Environment="PTOP_FLAGS=-d 1 -F 99 --no-inline"
END
export XDG_RUNTIME_DIR=/run/user/0 XDG_CONFIG_HOME=/var/lib XDG_STATE_HOME=/var/lib
export SYSTEMD_UNIT_PATH=$PWD SYSTEMD_GENERATOR_PATH=/none SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/none
sh -c 'echo 0 >/sys/fs/cgroup/manager/cgroup.procs
    exec /lib/systemd/systemd --user --unit=ptop-record.service' >/dev/null 2>&1 &
"""
SYSTEMCTL = "XDG_RUNTIME_DIR=/run/user/0 systemctl --user"
# Another user's program, from a file that only its own mount namespace has.
BOXED = "mount -t tmpfs -o mode=700,uid=1000 box /var && cp $0 /var/boxed && exec $@ /var/boxed"


def fetch(guest, folder):
    """A copy on the host."""
    shutil.rmtree(guest.share / "copy", ignore_errors=True)
    guest.run(f"/bb/cp -r {folder} /share/copy; /bb/chmod -R a+rwX /share/copy")
    return guest.share / "copy"


def wait_in(guest, condition):
    guest.run(f"PATH=/bb; until {condition}; do sleep 0.1; done", timeout=200)


@pytest.fixture
def service(x86):
    need_program("systemctl")
    stored.write_unit(x86.share, x86.ptop)
    x86.run("mkdir -p /var/lib; : >/tmp/log")
    as_user = "setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"
    boxed = x86.start("unshare", "--mount", "sh", "-c", BOXED, x86.workload("split.c"), *as_user)
    x86.run(MANAGER)
    yield
    x86.run(f"kill -9 {boxed}; cd /sys/fs/cgroup; echo 1 >manager/cgroup.kill")
    wait_in(x86, "find /sys/fs/cgroup/manager -depth -type d | xargs rmdir 2>/dev/null")
    x86.run("rm -rf /run/systemd /run/user /var/lib/ptop /tmp/units")


def test_the_unit_is_confined_and_still_names_everything(x86, service):
    wait_in(x86, "[ $(cat /var/lib/ptop/* 2>/dev/null | wc -c) -gt 3000 ]")
    pid = int(x86.run(f"{SYSTEMCTL} show --property=MainPID --value ptop-record").stdout)
    state = x86.run(f"cd /proc/{pid}; cat status mounts oom_score_adj").stdout
    assert "CapEff:\t000000c400284004" in state and "Seccomp:\t2" in state
    assert " /tmp tmpfs ro," in state and state.endswith("\n-900\n")
    x86.run(f"{SYSTEMCTL} stop ptop-record")
    copy = fetch(x86, "/var/lib/ptop")
    assert has_index(*segments(copy))
    report = summary("-i", copy, "-s", "comm,dso,symbol")
    assert share(report, comm="boxed", symbol="hot_a") > 0
    assert share(report, "children_percent", comm="boxed", symbol="main") > 0
    assert share(report, "children_percent", dso="[kernel]", symbol="do_syscall_64") > 0
    assert report["system"]["memory_total"] > 0
    assert "CAP_" not in x86.run("cat /tmp/log").stdout


@pytest.fixture
def disk(x86):
    """ext4 at /tmp/disk, in the file /tmp/image. The clock is put right afterwards."""
    for module in "loop", "crc32c_generic", "ext4":
        x86.load_module(module)
    subprocess.run([need_program("mke2fs"), "-qt", "ext4", x86.share / "image", "4M"], check=True)
    x86.run("PATH=/bb; mv image /tmp; mkdir /tmp/disk /tmp/cut; mount -o loop /tmp/image /tmp/disk")
    yield
    x86.run(f"/bb/date -s @{time.time():.0f}; /bb/fsfreeze --unfreeze /tmp/disk || :")
    x86.run("PATH=/bb; kill -9 $(cat /tmp/pid) || :; umount -l /tmp/disk /tmp/cut || :")
    x86.run("rm -rf /tmp/disk /tmp/cut /tmp/image* /tmp/pid /tmp/status")


def test_a_step_of_the_clock_a_frozen_disk_and_a_power_cut(x86, disk):
    flags = "-d", 0.02, "--no-bpf", "--no-inline", "--call-graph", "fp", "--max-size", "256K"
    ptop = quote(x86.ptop, "record", "/tmp/disk/r", "--no-signals", *flags)
    x86.run(
        f"""PATH=/bb
        await() {{ until "$@"; do sleep 0.05; done; }}
        has_segment() {{ ls /tmp/disk/r | grep -q "^0*$1-"; }}
        {{ {ptop} 2>/tmp/log & echo $! >/tmp/pid; wait $! || echo $? >/tmp/status; }} &
        await has_segment 2
        date -s @{time.time() + 3e7:.0f}
        fsfreeze --freeze /tmp/disk
        await grep -q 'has a gap' /tmp/log
        fsfreeze --unfreeze /tmp/disk
        await grep -q again /tmp/log
        await has_segment $(($(ls /tmp/disk/r | wc -l) + 2))
        kill -STOP $(cat /tmp/pid)"""
    )
    copy = fetch(x86, "/tmp/disk/r")
    seen = intervals(copy)
    assert number_of(segments(copy)[0]) == 1 and set(gaps(seen)) == {stored.DISK_STALLED}
    assert any("the disk had stalled" in notice for notice in summary("-i", copy)["notices"])

    # A copy of the image has only what was synced. The last write may not have been.
    x86.run("PATH=/bb; cp /tmp/image /tmp/image2; mount -o loop /tmp/image2 /tmp/cut")
    earlier = intervals_in(*segments(copy)[:-1])
    assert intervals(fetch(x86, "/tmp/cut/r"))[: len(earlier)] == earlier

    x86.run("/bb/fsfreeze --freeze /tmp/disk; kill -CONT $(cat /tmp/pid); kill $(cat /tmp/pid)")
    wait_in(x86, "test -s /tmp/status")
    assert x86.run("cat /tmp/status").stdout == "1\n"
