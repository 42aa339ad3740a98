"""Checks the shape of the tree. Reads the names of its files from standard input, one a line."""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

TREES = "core", "sources", "tui"
# Which files may not include what, and the rule in words.
FORBIDDEN = [
    ("", r"(.*/)?\.\.?/", "an include names its file from the top of the tree"),
    (
        "core/",
        "tui/|sources/|n?curses|gelf|libelf|elfutils/|bpf/",
        "core/ knows neither the other layers nor their libraries",
    ),
    (r"core/(?!base/sandbox\.c)", "linux/", "in core/, only the sandbox knows the kernel"),
    ("sources/", "tui/|n?curses", "sources/ does not know the screen"),
    (r"tui/(?!main\.c|cli/)", "sources/", "in tui/, only main.c and cli/ may include sources/"),
]
# A build compiles only one of these, so they may define the same tags.
ALTERNATIVES = {"decoder_zydis.c", "decoder_capstone.c"}
# C, assembly, make rules, manual pages and shell completions.
PRODUCT_NAME = re.compile(r".*\.(c|cc|h|S|mk|[1-8]|bash|zsh|fish)(\.in)?|_\w+")

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"]+)', re.M)
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'""", re.S)
TAG = re.compile(r"\b(?:struct|union|enum)\s+(?:__attribute__\s*\(\(.*?\)\)\s*)?(\w+)[\s\\]*\{")


def find(pattern, path, text):
    """Each match's place, as path:line, and its first group."""
    for match in pattern.finditer(text):
        line = text.count("\n", 0, match.start()) + 1
        yield f"{path}:{line}", match[1]


def forbidden_includes(code):
    for path, text in code.items():
        for place, name in find(INCLUDE, path, text):
            for includer, included, rule in FORBIDDEN:
                if re.match(includer, str(path)) and re.match(included, name):
                    yield f"{place}: includes {name}, but {rule}"


def include_cycles(code):
    edges = defaultdict(dict)  # by includer's folder, then by included folder: one such include
    for path, text in code.items():
        for place, name in find(INCLUDE, path, text):
            header = path.parent / name if path.parent / name in code else Path(name)
            if header.parts[0] in TREES and header.parent != path.parent:
                edges[path.parent].setdefault(header.parent, f"{place} includes {name}")
    while True:
        try:
            return graphlib.TopologicalSorter(edges).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
        includes = (f"\n    {edges[a][b]}" for a, b in zip(cycle, cycle[1:]))
        yield f"include cycle: {' -> '.join(map(str, cycle))}{''.join(includes)}"
        del edges[cycle[0]][cycle[1]]  # to find the next


def twin_tags(code):
    places = defaultdict(list)
    for path, text in code.items():
        bare = COMMENT_OR_LITERAL.sub(lambda match: " " + "\n" * match[0].count("\n"), text)
        for place, tag in find(TAG, path, bare):
            places[tag].append((path.name, place))
    for tag, found in places.items():
        if len(found) > 1 and sorted(name for name, _ in found) != sorted(ALTERNATIVES):
            yield f"the tag {tag} is defined more than once: {', '.join(p for _, p in found)}"


def hidden_product_code(paths):
    for path in paths:
        hidden = any(folder.startswith(".") for folder in path.parent.parts)
        if hidden and (path.parts[0] in TREES or PRODUCT_NAME.fullmatch(path.name)):
            yield f"{path}: product code in a dot folder"


def main():
    paths = sorted(filter(Path.is_file, map(Path, set(sys.stdin.read().splitlines()))))
    code = {p: p.read_text() for p in paths if p.parts[0] in TREES and p.suffix in (".c", ".h")}
    faults = [*forbidden_includes(code), *include_cycles(code), *twin_tags(code)]
    faults += hidden_product_code(paths)
    for fault in faults:
        print(f"lint: {fault}", file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
