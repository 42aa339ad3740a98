"""Runs ptop on a machine from pmu/drivers.py.

    def test_it(stand_in):
        zen = stand_in(ZEN_4)
        report = summary("--", program, **zen.options)

The test fails if ptop asked for more counters than fit.
"""

import ctypes
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from pmu.drivers import GENERIC
from support.conditions import need_root
from support.workloads import workload

CLONE_NEWNS, MS_BIND, MS_REC, MS_PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000
LIBC = ctypes.CDLL(None, use_errno=True)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


def cpus_of(pmu):
    cpus = range(os.cpu_count())
    return {"even": cpus[::2], "odd": cpus[1::2]}.get(pmu.cpus, cpus)


def write_sysfs(folder, pmu):
    write(folder / "type", pmu.type)
    if pmu.cpus:
        write(folder / "cpus", ",".join(map(str, cpus_of(pmu))))
    for name, layout in pmu.formats.items():
        write(folder / "format" / name, layout)
    for name, event in pmu.events.items():
        umask, code = divmod(event.config, 256) if "umask" in pmu.formats else (0, event.config)
        terms = f"event={code:#04x}", umask and f"umask={umask:#04x}", event.more_terms
        write(folder / "events" / name, ",".join(filter(None, terms)))
    for name, text in pmu.files.items():
        write(folder / name, text)


def table(machine):
    """In the order in which stand_in.c reads the fields."""
    traits = "watchdog extended_types needs_exclude_guest interrupts polls_idle has_ksymbol"
    yield "machine", *(int(getattr(machine, name)) for name in traits.split())
    for pmu in machine.pmus:
        rules = pmu.most_precise, pmu.has_slots, pmu.needs_aux, pmu.takes_exclude_idle
        mask = sum(1 << cpu for cpu in cpus_of(pmu) if cpu < 64)
        yield "pmu", pmu.type, mask, pmu.counters, *map(int, rules)
        for event in pmu.events.values():
            generic = GENERIC.index(event.generic) if event.generic else -1
            counting = event.fixed, event.rate, int(event.counts_in_idle)
            yield "event", pmu.type, event.config, generic, *counting


class StandIn:
    """Pass its options to whatever starts ptop."""

    def __init__(self, machine, folder):
        self.log = folder / "log"
        self.log.touch()
        self.log.chmod(0o666)
        for pmu in machine.pmus:
            write_sysfs(folder / "devices" / pmu.name, pmu)
        write(folder / "table", "\n".join(" ".join(map(str, line)) for line in table(machine)))
        write(folder / "cpuinfo", machine.cpuinfo)
        write(folder / "cmdline", "idle=poll" if machine.polls_idle else "")
        write(folder / "kernel" / "nmi_watchdog", int(machine.watchdog))
        settings = Path("/proc/sys/kernel")
        for setting in *settings.glob("perf_*"), settings / "kptr_restrict":
            write(folder / "kernel" / setting.name, setting.read_text().strip())
        self.mounts = {
            b"/sys/bus/event_source/devices": folder / "devices",
            b"/proc/cpuinfo": folder / "cpuinfo",
            b"/proc/cmdline": folder / "cmdline",
            b"/proc/sys/kernel": folder / "kernel",
        }
        library = workload("../pmu/stand_in.c", "-shared", "-fPIC", "-U_FORTIFY_SOURCE")
        variables = {
            "LD_PRELOAD": shutil.copy(library, folder),
            "STAND_IN_TABLE": str(folder / "table"),
            "STAND_IN_LOG": str(self.log),
        }
        self.options = {"env": {**os.environ, **variables}, "preexec_fn": self.mount}

    def mount(self):
        """In a namespace that ends with ptop."""
        assert LIBC.unshare(CLONE_NEWNS) == 0
        assert LIBC.mount(None, b"/", None, MS_REC | MS_PRIVATE, None) == 0
        for target, source in self.mounts.items():
            assert LIBC.mount(bytes(source), target, None, MS_BIND, None) == 0

    def logged(self, kind, **values):
        """The lines of that kind, "open" or "overcommit", that have these values."""
        lines = (line.split() for line in self.log.read_text().splitlines())
        pairs = ((word.split("=") for word in words) for first, *words in lines if first == kind)
        entries = ({name: int(number) for name, number in line} for line in pairs)
        return [entry for entry in entries if values.items() <= entry.items()]


@pytest.fixture
def stand_in():
    """Makes a StandIn for a machine."""
    need_root()
    assert os.cpu_count() > 1, "two kinds of core need two CPUs"
    checked = []
    with tempfile.TemporaryDirectory() as root:
        os.chmod(root, 0o755)

        def make(machine):
            folder = Path(root, str(len(checked)))
            folder.mkdir()
            checked.append(StandIn(machine, folder))
            return checked[-1]

        yield make
        for each in checked:
            assert not each.logged("overcommit"), "ptop asked for more counters than fit"
