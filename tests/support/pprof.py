"""Reads a pprof file's types, totals and lines, for tests that should not need Go."""

import collections
import gzip
from dataclasses import dataclass

SAMPLE_TYPE, SAMPLE, STRING, PERIOD_TYPE, PERIOD, DEFAULT_TYPE = 1, 2, 6, 11, 12, 14
LOCATION, FUNCTION, DURATION = 4, 5, 10
NAME, UNIT, VALUES = 1, 2, 2
ID, FUNCTION_NAME, FUNCTION_FILE, LINES, LINE_NUMBER = 1, 2, 4, 4, 2


@dataclass
class Profile:
    totals: dict  # by "name/unit", in the file's order
    default_type: str
    period_type: str
    period: int
    duration: int


def varints(stream):
    number = shift = 0
    for byte in stream:
        number |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            yield number
            number = shift = 0


def fields(message):
    """The values of each field: numbers, and bytes."""
    stream, found = iter(message), collections.defaultdict(list)
    numbers = varints(stream)
    for tag in numbers:
        number = next(numbers)
        found[tag >> 3].append(bytes(next(stream) for _ in range(number)) if tag & 7 else number)
    return found


def locations(path):
    """For each location, its lines as (function, file, number), the innermost first."""
    profile = fields(gzip.decompress(path.read_bytes()))
    texts = [text.decode() for text in profile[STRING]]
    functions = {function[ID][0]: function for function in map(fields, profile[FUNCTION])}

    def describe(line):
        function = functions[line[ID][0]]
        name, file = (texts[sum(function[part])] for part in (FUNCTION_NAME, FUNCTION_FILE))
        return name, file, sum(line[LINE_NUMBER])

    return [[describe(fields(line)) for line in fields(at)[LINES]] for at in profile[LOCATION]]


def read(path):
    profile = fields(gzip.decompress(path.read_bytes()))
    texts = [text.decode() for text in profile[STRING]]

    def type_name(message):
        return "/".join(texts[fields(message)[part][0]] for part in (NAME, UNIT))

    columns = zip(*(varints(fields(sample)[VALUES][0]) for sample in profile[SAMPLE]))
    return Profile(
        dict(zip(map(type_name, profile[SAMPLE_TYPE]), map(sum, columns))),
        texts[profile[DEFAULT_TYPE][0]],
        type_name(profile[PERIOD_TYPE][0]),
        profile[PERIOD][0],
        sum(profile[DURATION]),
    )
