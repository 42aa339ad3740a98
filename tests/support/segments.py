"""A recorder's segments, read without ptop: their intervals' times, gaps and indexes. Its unit."""

import contextlib
import ctypes
import re
from dataclasses import dataclass

from support.paths import ROOT
from support.pprof import fields

NAME = re.compile(r"\d{8,}-\d{8}T\d{6}Z\.ptop")
RUN, INDEX, MARK = 3, 6, 8
START, LENGTH, GAP = 1, 2, 7
DISK_FULL, DISK_STALLED, WRITE_FAILED = 2, 3, 4

ZSTD = ctypes.CDLL("libzstd.so.1")
for function in "findFrameCompressedSize", "getFrameContentSize", "decompress":
    getattr(ZSTD, f"ZSTD_{function}").restype = ctypes.c_ssize_t


@dataclass
class Interval:
    run: int
    start: int
    end: int
    gap: int


def contents(data):
    """Of each frame, up to the first that is not whole."""
    while (size := ZSTD.ZSTD_findFrameCompressedSize(data, ctypes.c_size_t(len(data)))) > 0:
        frame = data[:size], ctypes.c_size_t(size)
        content = ctypes.create_string_buffer(ZSTD.ZSTD_getFrameContentSize(*frame))
        assert ZSTD.ZSTD_decompress(content, ctypes.c_size_t(len(content)), *frame) == len(content)
        yield content.raw
        data = data[size:]


def packets(data):
    return map(fields, contents(data))


def segments(folder):
    with contextlib.suppress(FileNotFoundError):
        return sorted(path for path in folder.iterdir() if NAME.fullmatch(path.name))
    return []


def number_of(segment):
    return int(segment.name.split("-")[0])


def has_index(segment):
    return INDEX in list(packets(segment.read_bytes()))[-1]


def intervals_in(*paths):
    found = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            for packet in filter(lambda packet: MARK in packet, packets(path.read_bytes())):
                mark = fields(packet[MARK][0])
                start, length, gap = (sum(mark[field]) for field in (START, LENGTH, GAP))
                found.append(Interval(packet[RUN][0], start, start + length, gap))
    return found


def intervals(folder):
    return intervals_in(*segments(folder))


def gaps(found):
    """The marked cause wherever time is missing within a run, and wherever a gap is marked."""
    pairs = zip(found, found[1:])
    return [b.gap for a, b in pairs if a.run == b.run and (a.end != b.start or b.gap)]


def write_unit(folder, ptop):
    """The systemd unit, as it would be installed beside that program."""
    source = ROOT / "tui/recorder/ptop-record.service"
    (folder / source.name).write_text(source.read_text().replace("@BINDIR@", str(ptop.parent)))
    return folder / source.name
