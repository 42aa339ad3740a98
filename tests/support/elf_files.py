"""ELF files of shapes and sizes that no linker would write."""

import struct
import zlib

TEXT = 0x1000
SECTION = struct.Struct("IIQQQQIIQQ")
SYMTAB, STRTAB, NOBITS = 2, 3, 8
COMPRESSED = 0x800


def library(symbols, sections=4):
    """With these functions, each a name, an offset in the text and a size."""
    names, table = bytearray(1), bytearray(24)
    for name, offset, size in symbols:
        table += struct.pack("IBxHQQ", len(names), 0x12, 1, TEXT + offset, size)
        names += name.encode() + b"\0"
    headers = [
        bytes(SECTION.size),
        SECTION.pack(0, NOBITS, 6, TEXT, 0, 1 << 40, 0, 0, 1, 0),
        SECTION.pack(0, SYMTAB, 0, 0, 64, len(table), 3, 1, 8, 24),
        SECTION.pack(0, STRTAB, 0, 0, 64 + len(table), len(names), 0, 0, 1, 0),
        bytes(SECTION.size * (sections - 4)),
    ]
    count = sections
    if sections >= 0xFF00:
        count, headers[0] = 0, SECTION.pack(0, 0, 0, 0, 0, sections, 0, 0, 0, 0)
    fields = 3, 62, 1, 64 + len(table) + len(names), 64, SECTION.size, count, 3
    header = struct.pack("16sHHI16xQ4xH4xHHH", b"\x7fELF\2\1\1", *fields)
    return b"".join([header, table, names, *headers])


def _find_section(data, name):
    """Where its header lies."""
    start, count, names_index = struct.unpack_from("Q12xHH", data, 40)
    places = [start + index * SECTION.size for index in range(count)]
    names = SECTION.unpack_from(data, places[names_index])[4]
    wanted = name.encode() + b"\0"
    return next(
        at for at in places if data.startswith(wanted, names + SECTION.unpack_from(data, at)[0])
    )


def read_section(path, name):
    data = path.read_bytes()
    offset, size = SECTION.unpack_from(data, _find_section(data, name))[4:6]
    return data[offset : offset + size]


def replace_section(path, name, contents, size=None, compress=False):
    """Puts it at the end of the file, where a hole can make it of any size."""
    data = bytearray(path.read_bytes())
    place = _find_section(data, name)
    if compress:
        contents = struct.pack("IIQQ", 1, 0, len(contents), 1) + zlib.compress(contents, 1)
        struct.pack_into("Q", data, place + 8, COMPRESSED)
    struct.pack_into("QQ", data, place + 24, len(data), size or len(contents))
    with open(path, "wb") as file:
        file.write(data + contents)
        file.truncate(len(data) + (size or len(contents)))
