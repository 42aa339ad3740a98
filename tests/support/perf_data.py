"""Makes small perf.data files, record by record, for cases that perf cannot be made to write."""

import struct
from dataclasses import dataclass

SECOND = 10**9
KERNEL, USER, GUEST_KERNEL, GUEST_USER = 1, 2, 4, 5
IP, TID, TIME, READ, CALLCHAIN, CPU, PERIOD, IDENTIFIER = (
    1 << b for b in (0, 1, 2, 4, 5, 7, 8, 16)
)
RAW, CGROUP = 1 << 10, 1 << 21
USUAL = IP | TID | TIME | CPU | PERIOD | IDENTIFIER
BUILD_IDS, HOST, CPU_COUNT, EVENT_NAMES, TOPOLOGY, NODES, STAT, FOLDER = 2, 3, 7, 12, 13, 14, 19, 24
CLOCKS = 29
DEFERRED_CONTEXT = 2**64 - 640
USER_CONTEXT = 2**64 - 512
HARDWARE, SOFTWARE = 0, 1
EXCLUDE_KERNEL, PRECISE, SAMPLE_ID_ALL = 1 << 5, 1 << 15, 1 << 18


def padded(text):
    raw = text if isinstance(text, bytes) else text.encode()
    return raw + bytes(8 - len(raw) % 8)


def string(text):
    return struct.pack("I", len(padded(text))) + padded(text)


def strings(*texts):
    return struct.pack("I", len(texts)) + b"".join(map(string, texts))


def record(kind, body=b"", misc=0):
    return struct.pack("IHH", kind, misc, 8 + len(body)) + body


ROUND = record(68)


def build_id(path, value, mode=USER):
    return record(67, struct.pack("i24s", -1, value) + padded(path), mode)


def compressed(data, step, newer=False):
    """A zstd stream of stored blocks, cut into records with no regard for what is inside."""
    chunks = [data[at : at + step] for at in range(0, len(data), step)]
    blocks = [struct.pack("I", len(chunk) << 3)[:3] + chunk for chunk in chunks]
    blocks[0] = b"\x28\xb5\x2f\xfd\x00\x38" + blocks[0]
    if newer:
        return [record(83, struct.pack("Q", len(block)) + padded(block)) for block in blocks]
    return [record(81, block) for block in blocks]


@dataclass
class Event:
    """An event, and the records that the kernel would write for it."""

    name: str = "cpu-clock"
    id: int = 1
    config: int = 0
    fields: int = USUAL
    read_format: int = 0
    type: int = SOFTWARE
    flags: int = 0

    def attr(self):
        flags = self.flags | SAMPLE_ID_ALL
        values = (self.type, 128, self.config, 1000, self.fields, self.read_format, flags)
        return struct.pack("IIQQQQQ80x", *values)

    def _fields(self, *parts):
        return b"".join(struct.pack(*part) for field, *part in parts if self.fields & field)

    def _change(self, kind, body, pid, time, misc=0):
        trailer = (
            (TID, "ii", pid, pid),
            (TIME, "Q", time),
            (CPU, "Q", 0),
            (IDENTIFIER, "Q", self.id),
        )
        return record(kind, body + self._fields(*trailer), misc)

    def sample(
        self,
        time,
        ip=0x1000,
        pid=7,
        cpu=0,
        period=1000,
        mode=USER,
        read=(),
        callers=(),
        tid=None,
        raw=b"",
        cgroup=0,
        cookie=0,
    ):
        chain = (DEFERRED_CONTEXT, cookie) if cookie else (USER_CONTEXT, ip, *callers)
        parts = (
            (IDENTIFIER, "Q", self.id),
            (IP, "Q", ip),
            (TID, "ii", pid, pid if tid is None else tid),
            (TIME, "Q", time),
            (CPU, "Q", cpu),
            (PERIOD, "Q", period),
            (READ, f"{len(read)}Q", *read),
            (CALLCHAIN, f"{len(chain) + 1}Q", len(chain), *chain),
            (RAW, f"I{len(raw)}s4x", len(raw) + 4, raw),
            (CGROUP, "Q", cgroup),
        )
        return record(9, self._fields(*parts), mode)

    def deferred_callchain(self, cookie, *chain, time, pid=7):
        body = struct.pack(f"{len(chain) + 2}Q", cookie, len(chain), *chain)
        return self._change(22, body, pid, time, USER)

    def map(self, path, start=0x1000, size=0x1000, offset=0, pid=7, time=0, mode=USER):
        body = struct.pack("iiQQQ", pid, pid, start, size, offset) + padded(path)
        return self._change(1, body, pid, time, mode)

    def comm(self, name, pid=7, time=0, exec=False):
        return self._change(3, struct.pack("ii", pid, pid) + padded(name), pid, time, exec << 13)

    def fork(self, tid, pid=7, time=0):
        return self._change(7, struct.pack("iiiiQ", pid, pid, tid, pid, time), pid, time)

    def exit(self, tid, pid=7, time=0):
        return self._change(4, struct.pack("iiiiQ", pid, pid, tid, pid, time), pid, time)

    def cgroup(self, id, path):
        return self._change(19, struct.pack("Q", id) + padded(path), 0, 0)

    def lost(self, count, time):
        return self._change(2, struct.pack("QQ", self.id, count), 0, time)

    def lost_samples(self, count, time=0):
        return self._change(13, struct.pack("Q", count), 0, time)


def _with_names(events, features):
    names = (
        e.attr() + struct.pack("I", 1) + string(e.name) + struct.pack("Q", e.id) for e in events
    )
    description = struct.pack("II", len(events), 128) + b"".join(names)
    return sorted({EVENT_NAMES: description, **(features or {})}.items())


def file_form(events, records, features=None):
    sections, data = _with_names(events, features), b"".join(records)
    ids = b"".join(struct.pack("Q", event.id) for event in events)
    attrs = b"".join(e.attr() + struct.pack("QQ", 104 + 8 * i, 8) for i, e in enumerate(events))
    start = 104 + len(ids) + len(attrs)
    bits = sum(1 << feature for feature, _ in sections)
    places = (104 + len(ids), len(attrs), start, len(data))
    header = struct.pack("8s6Q16xQ24x", b"PERFILE2", 104, 144, *places, bits)
    table, at = b"", start + len(data) + 16 * len(sections)
    for _, section in sections:
        table += struct.pack("QQ", at, len(section))
        at += len(section)
    return b"".join([header, ids, attrs, data, table, *(section for _, section in sections)])


def pipe_form(events, records, features=None):
    attrs = [record(64, event.attr() + struct.pack("Q", event.id)) for event in events]
    about = [
        record(80, struct.pack("Q", key) + part) for key, part in _with_names(events, features)
    ]
    return b"".join([struct.pack("8sQ", b"PERFILE2", 16), *attrs, *about, *records])
