"""A throwaway machine under QEMU, with no network, that boots once and runs commands as root.

    with X86Guest("6.12", sockets=2) as guest:
        guest.run("sysctl kernel.perf_event_paranoid=2")
        report = guest.summary("--", guest.workload("split.c"), 1, user="user")

The checkout and the build folder appear read-only under their own paths. `guest.share` is a folder
that both sides can write; the guest calls it /share and starts its commands there. The host may not
see what the guest writes there until the file is closed.
"""

import itertools
import json
import math
import platform
import shlex
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from guest import cross, debian
from guest.initramfs import read_modules, write_initramfs
from support.conditions import need_program
from support.paths import BUILD, PTOP, ROOT
from support.workloads import workload

TIMEOUT = 300
READ_ONLY = "ro,cache=loose"

# For a long test that the kernel's version hardly touches. The first shares the others' guest.
on_one_kernel = pytest.mark.parametrize("x86", ["6.1"], indirect=True)


def quote(*words):
    """The words as one command line for the guest's shell."""
    return shlex.join(map(str, words))


class Guest:
    """What the architectures have in common. Use it in a with statement."""

    def __init__(self, kernel, shape, nodes, memory, append):
        self.kernel, self.shape, self.nodes = kernel, shape, nodes
        self.memory, self.append = memory, append
        self.cpus = math.prod(shape.values())
        self.jobs = itertools.count()

    def __enter__(self):
        need_program("cpio")
        self.temporary = tempfile.TemporaryDirectory(prefix="ptop-guest-")
        self.folder = Path(self.temporary.name)
        self.share = self.folder / "share"
        for folder in self.share, self.folder / "jobs":
            folder.mkdir()
            folder.chmod(0o777)
        self.channel, far_end = socket.socketpair()
        with far_end:
            command = self._qemu_command(far_end.fileno())
            self.qemu = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=[far_end.fileno()]
            )
        self.answers = self.channel.makefile()
        self._await_status("booting", TIMEOUT)
        return self

    def __exit__(self, *exception):
        self.qemu.kill()
        self.qemu.wait()
        self.answers.close()
        self.channel.close()
        self.temporary.cleanup()

    def run(self, script, status=0, user="root", timeout=TIMEOUT):
        """Runs a script with sh -e, as root or as "user". A status of None accepts any."""
        job = self.folder / "jobs" / str(next(self.jobs))
        job.write_text(script)
        self.channel.sendall(f"{job.name} {user}\n".encode())
        result = subprocess.CompletedProcess(script, self._await_status(script, timeout))
        result.stdout = job.with_suffix(".out").read_text(errors="replace")
        result.stderr = job.with_suffix(".err").read_text(errors="replace")
        assert status in (None, result.returncode), f"status {result.returncode}: {result.stderr}"
        return result

    def start(self, *command, **options):
        """Leaves a command running, and returns its pid."""
        return int(self.run(f"{quote(*command)} >/dev/null 2>&1 & echo $!", **options).stdout)

    @property
    def profiler(self):
        """ptop without signals. Under emulation, reading /proc takes the time that others need."""
        return self.ptop, "--no-signals"

    def reports(self, *arguments, **options):
        """Each JSON object that a run of ptop prints."""
        output = self.run(quote(*self.profiler, "--json", *arguments), **options).stdout
        return [json.loads(line) for line in output.splitlines()]

    def summary(self, *arguments, **options):
        """The one report of a whole run."""
        (report,) = self.reports("--summary", *arguments, **options)
        return report

    def load_module(self, name):
        """Loads one of the kernel's own modules, after those that it needs."""
        for needed, contents in read_modules(self.kernel_folder, [name]).items():
            (self.share / f"{needed}.ko").write_bytes(contents)
            self.run(f"[ -d /sys/module/{needed} ] || /bb/insmod /share/{needed}.ko")

    def console(self):
        """What the kernel has printed."""
        return (self.folder / "console").read_text(errors="replace")

    def _await_status(self, what, timeout):
        self.channel.settimeout(timeout)
        try:
            return int(self.answers.readline())
        except (OSError, ValueError):
            self.qemu.kill()
        pytest.fail(f"the guest hung or stopped in: {what}\n{self.console()[-4000:]}")

    def _shares(self):
        """The host's folder, the guest's, and the mount options."""
        yield self.folder / "jobs", "/jobs", "cache=none"
        yield self.share, "/share", "cache=mmap"
        yield *self.system, READ_ONLY
        for folder in sorted({ROOT, BUILD, self.ptop.parent}):
            if folder == ROOT or not folder.is_relative_to(ROOT):
                yield folder, folder, READ_ONLY

    def _qemu_command(self, channel):
        shares, initramfs = "", self.folder / "initramfs"
        shape = ",".join(f"{level}={count}" for level, count in self.shape.items())
        # With a thread for each CPU, opening perf events under load can crash the guest.
        command = [need_program(self.emulator), *self.hardware, "-accel", "tcg,thread=single"]
        command += ["-smp", f"{self.cpus},{shape}", "-m", str(self.memory), "-no-reboot"]
        command += ["-nodefaults", "-nic", "none", "-display", "none"]
        command += ["-serial", f"file:{self.folder}/console", "-device", "virtio-serial-pci"]
        command += ["-chardev", f"socket,id=jobs,fd={channel}"]
        command += ["-device", "virtserialport,chardev=jobs"]
        command += [
            "-kernel",
            next(self.kernel_folder.glob("boot/vmlinuz-*")),
            "-initrd",
            initramfs,
        ]
        command += [
            "-append",
            f"console={self.serial} quiet panic=-1 cryptomgr.notests {self.append}",
        ]
        for node in range(self.nodes):
            size, width = self.memory // self.nodes, self.cpus // self.nodes
            cpus = f"{node * width}-{(node + 1) * width - 1}"
            command += ["-object", f"memory-backend-ram,id=ram{node},size={size}M"]
            command += ["-numa", f"node,nodeid={node},memdev=ram{node},cpus={cpus}"]
        # Linux 5.10 clears two buffers of this size for every request, however small.
        message_size = 16384 if self.kernel == "5.10" else 512000
        for tag, (source, target, options) in enumerate(self._shares()):
            access = "readonly=on" if options == READ_ONLY else "readonly=off"
            path = str(source).replace(",", ",,")
            settings = f"security_model=none,multidevs=remap,{access}"
            command += ["-virtfs", f"local,mount_tag=share{tag},path={path},{settings}"]
            shares += f"share{tag} msize={message_size},{options} {target}\n"
        write_initramfs(initramfs, self.kernel_folder, self.busybox, self.links, shares)
        return command


class X86Guest(Guest):
    """It has this machine's /usr, and so its programs, but no PMU."""

    emulator, serial = "qemu-system-x86_64", "ttyS0"
    # Only under Intel's name does the guest see dies and SMT siblings.
    hardware = ["-M", "q35", "-cpu", "max,vendor=GenuineIntel"]
    system = "/usr", "/usr"
    links = {name: f"usr/{name}" for name in ("bin", "sbin", "lib", "lib64")}
    ptop = PTOP
    workload = staticmethod(workload)

    def __init__(
        self, kernel="6.1", sockets=1, dies=1, cores=2, threads=1, nodes=1, memory=1024, append=""
    ):
        if platform.machine() != "x86_64":
            pytest.skip("needs an x86-64 host, whose programs the guest runs")
        shape = {"sockets": sockets, "dies": dies, "cores": cores, "threads": threads}
        # Page table isolation costs an emulator a quarter of its time, so only one kernel has it.
        isolation = "" if kernel == "5.10" else "pti=off"
        super().__init__(kernel, shape, nodes, memory, f"{isolation} {append}")
        self.busybox = need_program("busybox")
        self.kernel_folder = debian.kernel(kernel, "amd64")


class Arm64Guest(Guest):
    """It has busybox, and a PMU of 7 counters with cycles and instructions.

    Each instruction takes one cycle and one nanosecond of the guest's time, so a busy second there
    is many seconds here.
    """

    emulator, serial = "qemu-system-aarch64", "ttyAMA0"
    hardware = ["-M", "virt,gic-version=3", "-cpu", "max,pauth-impdef=on", "-icount", "shift=0"]
    links = {"usr": "sysroot/usr", "lib": "sysroot/lib", "bin": "bb"}
    workload = staticmethod(cross.arm64_workload)

    def __init__(
        self, kernel="6.1", sockets=1, clusters=1, cores=2, nodes=1, memory=1024, append=""
    ):
        shape = {"sockets": sockets, "clusters": clusters, "cores": cores, "threads": 1}
        super().__init__(kernel, shape, nodes, memory, append)
        sysroot = debian.arm64_sysroot()
        self.system, self.busybox = (sysroot, "/sysroot"), sysroot / "bin" / "busybox"
        self.kernel_folder = debian.kernel(kernel, "arm64")
        self.ptop = cross.arm64_ptop()
