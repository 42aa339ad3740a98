"""Recordings of CPUs with several kinds of core, and -e with -i."""

import pytest

from support.batch import reports, run, share, summary
from support.perf_data import (
    EXCLUDE_KERNEL,
    HARDWARE,
    PRECISE,
    READ,
    SECOND,
    USUAL,
    Event,
    file_form,
    pipe_form,
)

SMALL, BIG = 10, 4  # the types of two PMUs


def generic(name, id, pmu, config=0, **more):
    return Event(name, id, pmu << 32 | config, type=HARDWARE, **more)


def twins(small, big):
    return [generic(small, 1, SMALL), generic(big, 2, BIG)]


def vendors(small, big):
    return [Event(small, 1, 0x11, type=SMALL), Event(big, 2, 0x1CD, type=BIG)]


@pytest.fixture
def recorded(tmp_path):
    def save(events, form=file_form, more=()):
        """The nth event has one sample of weight n, on CPU n."""
        samples = [event.sample(n, cpu=n, period=n) for n, event in enumerate(events, 1)]
        (tmp_path / "data").write_bytes(form(events, [*samples, *more]))
        return tmp_path / "data"

    return save


def weights(*arguments):
    found = reports("-i", *arguments)
    return [(report["event"], share(report, "weight")) for report in found]


@pytest.mark.parametrize("form", [file_form, pipe_form])
@pytest.mark.parametrize(
    "name, events",
    [
        ("cycles:P", twins("cpu_atom/cycles/P", "cpu_core/cycles/P")),
        ("cycles:P", twins("cpu_atom/cycles/P", "cpu_core/cycles/")),
        ("cycles", [generic(f"armv8_pmuv3_{n}/cycles/", n + 1, 0) for n in range(2)]),
        ("cycles:ppp", twins("cpu_core/cycles:ppp/", "cpu_atom/cycles:pp/")),
        ("cycles:Pu", twins("cpu_lowpower/cycles:P/u", "cpu_core/cycles:P/u")),
        ("cycles/period=9/", twins("cycles/period=9/", "cycles/period=9/")),
        ("cycles", twins("armv8_cortex_a53/cycles/", "armv9_cortex_x2/cycles/")),
        ("cycles", vendors("apple_icestorm_pmu/cycles/", "apple_firestorm_pmu/cycles/")),
        ("cpu_cycles", vendors("cpu_cycles", "cpu_cycles")),
        (
            "mem-loads/ldlat=3/P",
            vendors(*(f"cpu_{c}/mem-loads,ldlat=3/P" for c in ("atom", "core"))),
        ),
        ("cpu/event=0x3c/", vendors("cpu_atom/event=0x3c/", "cpu_core/event=0x3c/")),
    ],
)
def test_events_that_differ_only_in_their_pmu_are_one(recorded, form, name, events):
    assert weights(recorded(events, form), "-e", name) == [(name, 3)]


def test_twins_share_their_rows_and_their_losses(recorded):
    small, big = events = twins("cpu_atom/cycles/", "cpu_core/cycles/")
    report = summary("-i", recorded(events, more=[small.lost(5, 3), big.lost(2, 4)]), "-s", "cpu")
    assert (report["event"], report["samples"], report["lost"]) == ("cycles", 2, 7)
    assert [row["weight"] for row in report["rows"]] == [2, 1]


def test_twins_in_a_file_that_has_lost_their_names(recorded):
    path = recorded([generic("lost", 1, SMALL, flags=PRECISE), generic("lost", 2, BIG)])
    path.write_bytes(path.read_bytes()[:-1])
    assert weights(path) == [("cycles:p", 3)]


def test_twins_in_groups_that_are_read_at_each_sample(tmp_path):
    layout = {"fields": USUAL | READ, "read_format": 4 | 8}
    events = [
        generic(f"{name}/{event}/", 2 * n + config + 1, pmu, config, **layout)
        for n, (name, pmu) in enumerate([("cpu_atom", SMALL), ("cpu_core", BIG)])
        for config, event in enumerate(["cycles", "instructions"])
    ]
    samples = [
        events[0].sample(1, read=(2, 10, 1, 1, 2)),
        events[2].sample(2, read=(2, 20, 3, 2, 4)),
    ]
    (tmp_path / "data").write_bytes(file_form(events, samples))
    assert weights(tmp_path / "data") == [("cycles", 30), ("instructions", 3)]
    assert weights(tmp_path / "data", "-e", "instructions") == [("instructions", 3)]


@pytest.mark.parametrize(
    "events",
    [
        twins("cpu_atom/cycles/", "cpu_core/ref-cycles/"),
        twins("cpu_atom/cycles,period=5/", "cpu_core/cycles/"),
        [
            generic("cpu_atom/cycles/", 1, SMALL),
            generic("cpu_core/cycles/u", 2, BIG, flags=EXCLUDE_KERNEL),
        ],
        vendors("ibs_op/period=9/", "ibs_fetch/period=9/"),
        [Event("r3c", 1, 0x3C, type=BIG), Event("cpu/r3c/", 2, 0x3C, type=BIG)],
    ],
)
def test_events_that_differ_in_more_stay_two(recorded, events):
    assert weights(recorded(events)) == [(events[0].name, 1), (events[1].name, 2)]


def test_an_event_that_was_recorded_twice_is_not_summed_twice(recorded):
    pmus = [("cpu_atom", SMALL), ("cpu_core", BIG)] * 2
    events = [generic(f"{name}/cycles/", id, pmu) for id, (name, pmu) in enumerate(pmus, 1)]
    assert weights(recorded(events)) == [("cycles", 3), ("cycles#2", 7)]


MIXED = [*twins("cpu_atom/cycles/P", "cpu_core/cycles/P"), Event("sched:sched_switch", 3, type=2)]


@pytest.mark.parametrize(
    "asked, expected",
    [
        ("-ecycles", [("cycles:P", 3)]),
        ("-esched:sched_switch -eCYCLES", [("sched:sched_switch", 3), ("cycles:P", 3)]),
        ("-ecpu_core/cycles/", [("cpu_core/cycles/P", 2)]),
        (
            "-ecpu_core/cycles/P,cpu_atom/cycles:P/",
            [("cpu_core/cycles/P", 2), ("cpu_atom/cycles/P", 1)],
        ),
    ],
)
def test_events_are_picked_by_name(recorded, asked, expected):
    assert weights(recorded(MIXED), *asked.split()) == expected


@pytest.mark.parametrize("name", ["cycle", "cycles:u", "sched", "cpu_lowpower/cycles/", ""])
def test_a_name_that_the_recording_lacks_is_refused_with_those_that_it_has(recorded, name):
    (line,) = run("-i", recorded(MIXED), "-e", f"cycles,{name}", status=2).stderr.splitlines()
    assert f"no event '{name}'; it has cycles:P, sched:sched_switch" in line


def test_picking_an_event_changes_none_of_its_figures(recorded):
    clock, faults = Event(), Event("faults", 2, config=2)
    more = [clock.sample(9, period=SECOND), faults.sample(4 * SECOND), faults.lost(3, SECOND)]
    path = recorded([clock, faults], more=more)
    picked = summary("-i", path, "-e", "cpu-clock")
    assert picked == reports("-i", path)[0]
    assert share(picked, "cpu_percent") == 25
