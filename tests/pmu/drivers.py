"""What each PMU's driver offers and refuses, as read in Linux's source."""

from dataclasses import dataclass, field, replace

GENERIC = (
    "cycles instructions cache-references cache-misses branches branch-misses bus-cycles "
    "stalled-cycles-frontend stalled-cycles-backend ref-cycles"
).split()


@dataclass(frozen=True)
class Event:
    config: int
    rate: float = 0.001  # a nanosecond of work
    generic: str = None
    fixed: int = -1  # the counter that only it can use
    more_terms: str = ""
    counts_in_idle: bool = False


@dataclass(frozen=True)
class Pmu:
    name: str
    type: int
    formats: dict
    events: dict  # by their names in sysfs
    counters: int = 0  # for any event; none if it is no core PMU
    cpus: str = None  # "all", or of two kinds of core the "even" or the "odd" ones
    most_precise: int = 0
    has_slots: bool = False
    needs_aux: bool = False
    takes_exclude_idle: bool = True
    files: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Machine:
    pmus: tuple
    cpuinfo: str
    watchdog: bool = True
    extended_types: bool = True
    needs_exclude_guest: bool = False
    interrupts: bool = True
    polls_idle: bool = False
    has_ksymbol: bool = True


def x86(vendor, family, model):
    return f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n"


def arm(part):
    return f"processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: {part:#x}\n"


def msr(ghz):
    events = {"tsc": Event(0, 2, counts_in_idle=True), "aperf": Event(1, ghz), "mperf": Event(2, 2)}
    return Pmu("msr", 30, {"event": "config:0-63"}, events)


INTEL_FORMATS = {
    "event": "config:0-7",
    "umask": "config:8-15",
    "edge": "config:18",
    "pc": "config:19",
    "inv": "config:23",
    "cmask": "config:24-31",
    "offcore_rsp": "config1:0-63",
    "ldlat": "config1:0-15",
    "frontend": "config1:0-23",
}


def intel_events(ghz, ipc):
    return {
        "cpu-cycles": Event(0x3C, ghz, "cycles", fixed=1),
        "instructions": Event(0xC0, ghz * ipc, "instructions", fixed=0),
        "cache-references": Event(0x4F2E, 0.02, "cache-references"),
        "cache-misses": Event(0x412E, 0.005, "cache-misses"),
        "branch-instructions": Event(0xC4, 1, "branches"),
        "branch-misses": Event(0xC5, 0.02, "branch-misses"),
        "bus-cycles": Event(0x13C, 0.1, "bus-cycles"),
        "ref-cycles": Event(0x300, 2, "ref-cycles", fixed=2),
    }


GOLDEN_COVE = Pmu(
    "cpu",
    4,
    INTEL_FORMATS,
    {
        **intel_events(ghz=3, ipc=2),
        "slots": Event(0x400, 18, fixed=3),
        "topdown-retiring": Event(0x8000, 18 * 0.4),
        "topdown-bad-spec": Event(0x8100, 18 * 0.1),
        "topdown-fe-bound": Event(0x8200, 18 * 0.2),
        "topdown-be-bound": Event(0x8300, 18 * 0.3),
        "mem-loads": Event(0x1CD, 0.01, more_terms="ldlat=3"),
        "mem-loads-aux": Event(0x8203),
        "mem-stores": Event(0x2CD, 0.01),
    },
    counters=8,
    most_precise=3,
    has_slots=True,
    needs_aux=True,
)
GRACEMONT = Pmu(
    "cpu_atom",
    10,
    INTEL_FORMATS,
    {
        **intel_events(ghz=2, ipc=1),
        "topdown-retiring": Event(0xC2, 10 * 0.2),
        "topdown-bad-spec": Event(0x73, 10 * 0.1),
        "topdown-fe-bound": Event(0x71, 10 * 0.3),
        "topdown-be-bound": Event(0x74, 10 * 0.4),
        "mem-loads": Event(0x5D0, 0.01, more_terms="ldlat=3"),
        "mem-stores": Event(0x6D0, 0.01),
    },
    counters=6,
    cpus="odd",
    most_precise=3,
)
# With SMT, where the kernel counts two of the events for the whole core. It has 4 counters then,
# but the five events would have to take turns on those, which they cannot here.
SKYLAKE_CORE = Pmu(
    "cpu",
    4,
    {**INTEL_FORMATS, "any": "config:21"},
    {
        **intel_events(ghz=3, ipc=2),
        "topdown-slots-issued": Event(0x10E, 6 * 0.45),
        "topdown-slots-retired": Event(0x2C2, 6 * 0.4),
        "topdown-fetch-bubbles": Event(0x19C, 6 * 0.2),
        "topdown-total-slots": Event(0x20003C, 3),
        "topdown-recovery-bubbles": Event(0x20010D, 3 * 0.05),
    },
    counters=8,
    most_precise=3,
    files={
        "events/topdown-total-slots": "event=0x3c,umask=0x0,any=1",
        "events/topdown-total-slots.scale": 2,
        "events/topdown-recovery-bubbles": "event=0xd,umask=0x1,any=1",
        "events/topdown-recovery-bubbles.scale": 2,
    },
)
ZEN = Pmu(
    "cpu",
    4,
    {"event": "config:0-7,32-35", "umask": "config:8-15", "cmask": "config:24-31"},
    {
        "cpu-cycles": Event(0x76, 3, "cycles"),
        "instructions": Event(0xC0, 6, "instructions"),
        "cache-references": Event(0xFF60, 0.02, "cache-references"),
        "cache-misses": Event(0x964, 0.005, "cache-misses"),
        "branch-instructions": Event(0xC2, 1, "branches"),
        "branch-misses": Event(0xC3, 0.02, "branch-misses"),
        "stalled-cycles-frontend": Event(0xA9, 0.3, "stalled-cycles-frontend"),
    },
    counters=6,
)


def armv8(name, number, cpus, ghz, ipc):
    events = {
        "cpu_cycles": Event(0x11, ghz, "cycles", fixed=0),
        "inst_retired": Event(0x08, ghz * ipc, "instructions"),
        "l1d_cache": Event(0x04, 0.02, "cache-references"),
        "l1d_cache_refill": Event(0x03, 0.005, "cache-misses"),
        "br_retired": Event(0x21, 1, "branches"),
        "br_mis_pred": Event(0x10, 0.02, "branch-misses"),
        "bus_cycles": Event(0x1D, 1, "bus-cycles"),
        "stall_frontend": Event(0x23, 0.1 * ghz, "stalled-cycles-frontend"),
        "stall_backend": Event(0x24, 0.3 * ghz, "stalled-cycles-backend"),
    }
    formats = {"event": "config:0-15", "long": "config1:0"}
    # Arm's driver ignores precise_ip.
    return Pmu(name, number, formats, events, 6, cpus, most_precise=3, takes_exclude_idle=False)


SAPPHIRE_RAPIDS = Machine((GOLDEN_COVE, msr(3)), x86("GenuineIntel", 6, 143))
ALDER_LAKE = Machine(
    (replace(GOLDEN_COVE, name="cpu_core", cpus="even"), GRACEMONT, msr(3)),
    x86("GenuineIntel", 6, 151),
)
SKYLAKE = Machine((SKYLAKE_CORE,), x86("GenuineIntel", 6, 85))  # a guest: no APERF or MPERF
ZEN_4 = Machine((ZEN, msr(3)), x86("AuthenticAMD", 25, 17))
GRAVITON_3 = Machine((armv8("armv8_pmuv3_0", 8, "all", 2.6, 2),), arm(0xD40), watchdog=False)
BIG_LITTLE_ON_6_1 = Machine(
    (armv8("armv8_cortex_a55", 8, "even", 1.8, 1), armv8("armv8_cortex_a76", 9, "odd", 2.4, 2)),
    arm(0xD05),
    watchdog=False,
    extended_types=False,
)
# A hypervisor that passes on a few counters and events, and no precise sampling.
VIRTUAL = Machine(
    (
        Pmu(
            "cpu",
            4,
            INTEL_FORMATS,
            {
                "cpu-cycles": Event(0x3C, 3, "cycles"),
                "instructions": Event(0xC0, 6, "instructions"),
                "branch-instructions": Event(0xC4, 1, "branches"),
                "branch-misses": Event(0xC5, 0.02, "branch-misses"),
            },
            counters=3,
        ),
    ),
    x86("GenuineIntel", 6, 85),
    watchdog=False,
)

MACHINES = {
    "sapphire_rapids": SAPPHIRE_RAPIDS,
    "alder_lake": ALDER_LAKE,
    "zen_4": ZEN_4,
    "graviton_3": GRAVITON_3,
    "big_little_on_6_1": BIG_LITTLE_ON_6_1,
    "virtual": VIRTUAL,
}
