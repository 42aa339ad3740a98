"""A .ptop file from a later ptop, or from someone who means harm."""

import json
import os

import pytest

from support import batch
from support.packets import (
    CELLS,
    DETAILS,
    EVENT,
    FRAMES,
    LOCATIONS,
    PADDING,
    STACKS,
    cells,
    content,
    definitions,
    frame,
    header,
    interval,
    message,
    steps,
    table,
)

FIRST = {**definitions(), **cells([1])}


@pytest.fixture
def stream(tmp_path):
    """Writes packets' contents to a file, padded as ptop would, and gives the options for it."""

    def write(*contents, padded=True):
        path = tmp_path / "made.ptop"
        if padded:
            contents = [one + message({PADDING: os.urandom(len(one) // 16)}) for one in contents]
        path.write_bytes(b"".join(map(frame, contents)))
        return "-i", path

    return write


def chains(count, depth):
    """A column of parents or callers."""
    return [int(row % depth > 0) for row in range(count * depth)]


def test_what_a_later_ptop_adds_is_skipped(stream):
    later = {90: 7, 91: "text"}
    report = batch.summary(
        *stream(
            header(later),
            content(40, {1: "a packet of an unknown kind"}),
            interval(0, {**FIRST, **later, EVENT: {1: "cpu-clock", 2: 1, **later}}, later),
            interval(1, {CELLS: {**FIRST[CELLS], 30: b"\1"}}),
        )
    )
    assert [(row["symbol"], row["samples"]) for row in report["rows"]] == [("work", 2)]
    assert not [notice for notice in report["notices"] if "damaged" in notice]


def test_a_later_version_is_refused_by_name(stream):
    result = batch.run("-b", *stream(header() + message({2: 7})), status=1)
    assert "format version 7" in result.stderr and "later ptop" in result.stderr


def test_a_frame_that_unpacks_too_far_is_not_unpacked(stream):
    bomb = interval(0, {**FIRST, 90: bytes(1 << 20)})
    assert "32 times" in batch.run("-b", *stream(header(), bomb, padded=False), status=1).stderr


WORK = "steps of work for each byte"
BOMBS = {
    "depth": ({STACKS: table([1] * 8193, chains(1, 8193))}, "too deep"),
    "inlined depth": ({FRAMES: table(steps([1] * 513), None, None, chains(1, 513))}, "too deep"),
    "inlined frames in every stack": (
        {
            FRAMES: table(steps([1] * 500), None, None, chains(1, 500)),
            LOCATIONS: table([1], steps([500])),
            STACKS: table([1] * 8000, chains(1, 8000)),
        },
        WORK,
    ),
    "a long name in every location": (
        {**definitions("x" * 60000), LOCATIONS: table([1] * 20000, steps([1] * 20000))},
        WORK,
    ),
    "an event that is not there": ({CELLS: table([2], None, None, None, [5])}, "malformed"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_an_interval_past_a_limit_is_refused_and_says_why(stream, name):
    fields, why = BOMBS[name]
    made = stream(header(), interval(0, {**FIRST, **fields}))
    assert why in batch.run("-b", *made, status=1).stderr


def test_deep_stacks_cannot_be_used_again_for_nothing(stream):
    deep = {
        FRAMES: table(steps([1] * 100), None, None, chains(1, 100)),
        LOCATIONS: table([1], steps([100])),
        STACKS: table([1] * 8000, chains(1, 8000)),
    }
    again = [interval(position, cells([8000])) for position in range(1, 100)]
    made = stream(header(), interval(0, {**FIRST, **deep}), *again)
    result = batch.run("--json", "--summary", "-d", 1, "-n", 100, "--sort", "dso", *made, status=1)
    assert 1 < json.loads(result.stdout)["samples"] < 50 and WORK in result.stderr


def test_a_variable_with_no_file_is_an_address(stream):
    detail = table([0], None, None, None, [ord(".")], None, [71], steps([4096]), [1])
    fields = {**FIRST, EVENT: {1: "faults", 3: 1}, DETAILS: detail, **cells([1], details=[1])}
    report = batch.summary("--sort", "symbol_daddr", *stream(header(), interval(0, fields)))
    assert [row["symbol_daddr"] for row in report["rows"]] == ["[anon:70]+0x1000"]


@pytest.mark.parametrize("form", ["text", "json", "csv", "folded", "svg"])
def test_names_stay_text_and_no_file_is_opened(stream, tmp_path, form):
    trap = tmp_path / "fifo"
    os.mkfifo(trap)
    name = "\x1b]0;<script>\x07\x9b"
    column = {1: name, 2: name, 3: name, 7: 1}
    made = stream(
        header({1: name, 2: name, 5: {2: column}, 6: {1: 2, 2: "topic", 3: name}}),
        interval(
            0,
            {
                **definitions(name, str(trap), name),
                5: {2: str(trap), 11: name, 12: str(trap), 13: name},
                EVENT: {1: name},
                **cells([1]),
            },
        ),
    )
    keys = ("--sort", "comm,symbol,srcline") if form in ("text", "json", "csv") else ()
    result = batch.run("-b", "--format", form, *keys, *made)
    assert "script" in result.stdout
    assert not set("\x1b\x07\x9b") & set(result.stdout + result.stderr)
    assert form != "svg" or "<script" not in result.stdout
