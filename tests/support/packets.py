"""Writes .ptop streams by hand, as docs/format.md has them, for what ptop itself never would."""

import ctypes
import ctypes.util

SECOND = 10**9
HEADER, INTERVAL, PADDING = 4, 5, 9
FUNCTIONS, FRAMES, LOCATIONS, STACKS, THREADS, EVENT, DETAILS, CELLS = range(6, 14)
COUNTS, SIGNALS = 15, 16
HAS_STACK, WAIT = 4, 16

_zstd = ctypes.CDLL(ctypes.util.find_library("zstd"))
_zstd.ZSTD_createCCtx.restype = ctypes.c_void_p
_context = ctypes.c_void_p(_zstd.ZSTD_createCCtx())
_zstd.ZSTD_CCtx_setParameter(_context, 201, 1)  # ZSTD_c_checksumFlag


def frame(content):
    room = ctypes.create_string_buffer(len(content) * 2 + 64)
    sizes = ctypes.c_size_t(len(room)), ctypes.c_size_t(len(content))
    size = _zstd.ZSTD_compress2(_context, room, sizes[0], content, sizes[1])
    return room.raw[:size]


def varint(number):
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number])


def packed(numbers):
    return b"".join(map(varint, numbers))


def message(fields):
    """From tags to numbers, texts, bytes, messages as dicts, or lists of those."""
    parts = []
    for tag, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                parts.append(varint(tag << 3) + varint(value))
                continue
            value = message(value) if isinstance(value, dict) else value
            value = value.encode() if isinstance(value, str) else value
            parts.append(varint(tag << 3 | 2) + varint(len(value)) + value)
    return b"".join(parts)


def table(*columns, first=1):
    """Each column is a list of numbers, or None for zeros."""
    return {1: first, **{2 + i: packed(column) for i, column in enumerate(columns) if column}}


def steps(values):
    """For a column of steps."""
    changes = [value - above for above, value in zip([0, *values], values)]
    return [2 * change if change >= 0 else -2 * change - 1 for change in changes]


def texts(*all_texts):
    return {2: 1, 3: b"".join(text.encode() + b"\0" for text in all_texts)}


def content(kind, body, fields=None):
    return message({1: "ptop", 2: 1, 3: 1, kind: body, **(fields or {})})


def header(fields=None):
    """Of two CPUs."""
    return content(HEADER, {1: "host", 3: {1: b"\3"}, 4: {1: {1: "cpu-clock"}}, **(fields or {})})


def interval(position, fields, packet_fields=None):
    """It lasts a second, and its one event is cpu-clock."""
    mark = {1: position * SECOND, 2: SECOND, 3: 2 * 1_700_000_000 * SECOND}
    body = {1: position, EVENT: {1: "cpu-clock", 2: 1}, **fields}
    return content(INTERVAL, body, {8: mark, **(packet_fields or {})})


def definitions(name="work", path="/bin/app", comm="app"):
    """One of each kind."""
    return {
        **texts(name, comm),
        4: 1,
        5: {2: path},
        FUNCTIONS: table([1], steps([1]), steps([4096]), [64]),
        FRAMES: table(steps([1])),
        LOCATIONS: table([1], steps([1])),
        STACKS: table([1]),
        THREADS: table(steps([70]), None, None, None, [2], [2]),
    }


def cells(stacks, threads=None, samples=1, details=None):
    """Each of a millisecond."""
    count = len(stacks)
    weights = [2 * 10**6] + [0] * (count - 1)
    flags, threads = [HAS_STACK] * count, threads or [1] * count
    columns = steps(stacks), threads, details, None, None, flags, [samples] * count, weights
    return {CELLS: table(*columns)}
