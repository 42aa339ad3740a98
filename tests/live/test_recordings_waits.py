"""Recordings of perf record --off-cpu, made up in the forms of perf 6.1 and 7.2."""

import struct

import pytest

from support.batch import reports, run, share, summary
from support.perf_data import (
    CALLCHAIN,
    CGROUP,
    CLOCKS,
    KERNEL,
    RAW,
    SECOND,
    USER_CONTEXT,
    USUAL,
    Event,
    file_form,
    pipe_form,
)

BPF_OUTPUT = 10
TOTAL = 2**64 - 2**32  # the time stamp of the first total
CLOCK = Event()
OLD = Event("offcpu-time", 2, BPF_OUTPUT, USUAL | CALLCHAIN | CGROUP)
NEW = Event("offcpu-time", 2, BPF_OUTPUT, USUAL | RAW | CGROUP)
PID, TID = 7, 9
START = [CLOCK.comm("app"), CLOCK.map("/nowhere/app"), CLOCK.fork(TID), CLOCK.cgroup(5, "/web")]


def packed(ids, waited, stack=(0x1100, 0x1801)):
    chain = (USER_CONTEXT, *stack)
    return struct.pack(f"II{len(chain) + 3}Q", *ids, waited, len(chain), *chain, 5)


def old_total(waited):
    return OLD.sample(TOTAL, 0x1100, PID, period=waited, callers=[0x1801], tid=TID, cgroup=5)


def new_total(waited):
    return NEW.sample(TOTAL, 0, 0, period=0, raw=packed((PID, TID), waited), cgroup=5)


def single(time, raw):
    """The kernel writes it as the idle task gives way to the thread."""
    return NEW.sample(time, 2**64 - 2**24, pid=0, period=0, mode=KERNEL, raw=raw, cgroup=1)


@pytest.fixture
def recorded(tmp_path):
    def save(event, *records, form=file_form):
        (tmp_path / "data").write_bytes(form([CLOCK, event], [*START, *records]))
        return "-i", tmp_path / "data"

    return save


def waits(recording, *arguments):
    return summary(*recording, "-e", "offcpu-time", *arguments)


@pytest.mark.parametrize("form", [file_form, pipe_form])
@pytest.mark.parametrize(
    "event, wait",
    [
        (OLD, old_total(SECOND)),
        (NEW, new_total(SECOND)),
        (NEW, single(2 * SECOND, packed((TID, PID), SECOND))),
        (NEW, single(2 * SECOND, packed((PID, TID), SECOND))),
    ],
    ids=["6.1", "7.2, total", "7.2, single", "single, with the pid first"],
)
def test_a_wait_is_its_threads_though_that_exited_long_ago(recorded, form, event, wait):
    exits = [CLOCK.exit(tid, time=3 * SECOND) for tid in (TID, PID)]
    others = [CLOCK.sample(time * SECOND, pid=20) for time in (1, 10, 11)]
    recording = recorded(event, *exits, *others, wait, form=form)
    report = waits(recording, "-s", "comm,pid,tid,cgroup")
    thread = {"comm": "app", "pid": PID, "tid": TID, "cgroup": "/web"}
    assert (share(report, "weight", **thread), share(report, "cpu_percent")) == (SECOND, 10)
    stacks = run(*recording, "--format", "folded").stdout
    assert f"offcpu-time;app;[cut];0x800 [app];0x100 [app] {SECOND}\n" in stacks


@pytest.mark.parametrize(
    "records, percent",
    [
        ([new_total(SECOND), new_total(3 * SECOND)], 100),
        ([single(9 * SECOND, packed((TID, PID), 4 * SECOND))], 100),
        (
            [
                CLOCK.comm("app", time=SECOND),
                CLOCK.exit(PID, time=9 * SECOND),
                new_total(4 * SECOND),
            ],
            50,
        ),
    ],
)
def test_a_recording_with_no_other_samples_still_has_a_length(recorded, records, percent):
    report = waits(recorded(NEW, *records), "-s", "tid")
    assert share(report, "cpu_percent", tid=TID) == percent


def test_a_total_is_of_no_cpu(recorded):
    assert waits(recorded(NEW, new_total(SECOND)), "-C0")["rows"] == []


def test_a_wait_with_no_stack_or_with_no_end(recorded):
    wait = single(SECOND, packed((TID, PID), 5, stack=()))
    report = waits(recorded(NEW, wait, new_total(2**64 - 9), CLOCK.sample(SECOND)))
    assert share(report, "weight", dso="[unknown]") == 5


@pytest.mark.parametrize(
    "raw", [b"", packed((TID, PID), 5)[:-16], packed((TID, PID), 5)[:16] + b"\xff" * 8]
)
def test_raw_data_that_is_too_short_is_damage(recorded, raw):
    result = run(*recorded(NEW, single(SECOND, raw)), status=1)
    assert "do not fit" in result.stdout + result.stderr


def test_other_output_of_bpf_is_no_wait(recorded):
    event = Event("bpf-output", 2, BPF_OUTPUT, NEW.fields)
    _, output = reports(*recorded(event, single(SECOND, packed((TID, PID), 5))), "-s", "pid")
    assert (output["samples"], share(output, "samples", pid=PID)) == (1, 0)


def test_a_span_has_its_part_of_each_wait_and_no_totals(tmp_path):
    records = [single(end * SECOND, packed((TID, PID), 4 * SECOND)) for end in (5, 9, 13, 17)]
    dated = {CLOCKS: struct.pack("IIQQ", 1, 1, 1000 * SECOND, 0)}
    path = tmp_path / "data"
    path.write_bytes(file_form([CLOCK, NEW], [*START, *records, new_total(SECOND)], dated))
    report = waits(("-i", path), "--since", "@1006", "--until", "@1011")
    assert report["seconds"] == 5 and share(report, "weight") == 5 * SECOND
    assert any("totals" in notice for notice in report["notices"])
