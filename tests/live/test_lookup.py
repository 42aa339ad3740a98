"""ptop lookup, held against readelf, objdump and kallsyms."""

import bisect
import collections
import random
import re
import subprocess
from pathlib import Path

import pytest

from support.batch import run, summary
from support.conditions import need_program, need_root
from support.naming import install, lookup, names, split, tool
from support.paths import PTOP
from support.workloads import workload

Symbol = collections.namedtuple("Symbol", "name kind start end")
KINDS = {"FUNC": "function", "IFUNC": "function", "OBJECT": "variable", "TLS": "thread"}


def sized_symbols(path):
    for line in tool("readelf", "-W", "--syms", path, stderr=subprocess.DEVNULL).splitlines():
        fields = line.split()
        if len(fields) >= 8 and fields[3] in KINDS and fields[6] != "UND" and fields[2] != "0":
            start = int(fields[1], 16)
            yield Symbol(fields[7], KINDS[fields[3]], start, start + int(fields[2], 0))


def extent(answer):
    return int(answer["start"], 16), int(answer["end"], 16)


def assert_agrees_with_readelf(path):
    symbols = set(sized_symbols(path))
    at = collections.defaultdict(set)
    for symbol in symbols:
        at[symbol.start, symbol.end].add(symbol.name.split("@")[0])
    flags = ["--no-demangle"]
    for symbol, answer in zip(symbols, lookup(path, *(s.name for s in symbols), flags=flags)):
        assert answer["name"] == symbol.name.split("@")[0], symbol
        found = [answer, *answer.get("others", [])]
        assert len(found) >= 256 or (symbol.start, symbol.end) in map(extent, found), symbol

    placed = [symbol for symbol in symbols if symbol.kind != "thread"]
    queries = [(symbol, address) for symbol in placed for address in (symbol.start, symbol.end - 1)]
    for (symbol, address), answer in zip(
        queries, lookup(path, *(q[1] for q in queries), flags=flags)
    ):
        start, end = extent(answer)
        assert symbol.start <= start <= address < end <= max(symbol.end, end), symbol
        assert answer["name"] in at[start, end], symbol
        assert answer["kind"] == symbol.kind or (start, end) != (symbol.start, symbol.end)
    return len(symbols)


@pytest.mark.parametrize("library", ["libc.so.6", "libstdc++.so.6"])
def test_it_agrees_with_readelf(library):
    assert assert_agrees_with_readelf(tool("g++", f"-print-file-name={library}").strip()) > 2000


@pytest.mark.slow
def test_it_agrees_with_readelf_on_a_very_large_file(tmp_path):
    chance = random.Random(1)
    with open(tmp_path / "many.s", "w") as source:
        for i in range(110000):
            words = [f"word{chance.randrange(300)}" for _ in range(3)] + [f"f{i}"]
            name = "_ZN" + "".join(f"{len(word)}{word}" for word in words) + "Ev"
            section, kind = (".text", "function") if i % 5 else (".data", "object")
            source.write(f"{section}\n.globl {name}\n" if i % 3 else f"{section}\n")
            source.write(f".type {name}, %{kind}\n{name}: .skip {chance.randrange(1, 40)}\n")
            source.write(f".size {name}, . - {name}\n.skip {i % 2}\n")
    tool("gcc", "-shared", "-nostdlib", "-o", tmp_path / "many.so", tmp_path / "many.s")
    assert assert_agrees_with_readelf(tmp_path / "many.so") > 100000


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """Builds the library of odd symbols."""
    versions = tmp_path_factory.mktemp("odd") / "versions"
    versions.write_text("V1 { local: old_scale; new_scale; }; V2 {} V1;")
    shared = "-shared", "-fPIC", f"-Wl,--version-script={versions}"
    return lambda *flags: workload("odd_symbols.c", *shared, *flags)


def test_nested_and_sizeless_symbols_and_the_gaps_between(odd):
    (outer,) = lookup(odd(), "outer")
    expected = ["outer", "inner", "outer", None, "sizeless", "sizeless", "typeless", "typeless"]
    expected += ["unwound", None, "last"]
    for offset in 0, 15:
        addresses = [extent(outer)[0] + 16 * i + offset for i in range(len(expected))]
        assert names(odd(), *addresses) == expected


@pytest.mark.parametrize("flags", [(), ("-s",)], ids=["symtab", "dynsym"])
def test_aliases_and_versions(odd, flags):
    path = odd(*flags)
    internal, scale, old, new = lookup(path, "__internal_parse", "scale", "scale@V1", "scale@@V2")
    assert names(path, extent(internal)[0], extent(old)[0]) == ["parse", "scale"]
    assert extent(scale) == extent(new) != extent(old) == extent(scale["others"][0])
    assert old["version"] == "V1" and names(path, "scale@V0") == [None]


def test_functions_and_variables_are_told_apart(odd):
    counter, per_thread = lookup(odd(), "counter", "per_thread")
    (within,) = lookup(odd(), extent(counter)[0] + 15)
    assert (within["name"], within["kind"], per_thread["kind"]) == (
        "counter",
        "variable",
        "variable",
    )
    assert names(odd(), extent(per_thread)[0]) == [None]


def test_in_an_object_file_addresses_are_those_of_its_text():
    """main lies at the same offset as hot_a, in a section of its own."""
    assert names(split("-c"), 0, "main") == ["hot_a", "main"]
    assert names(split("-c", "-ffunction-sections"), 0, "hot_a") == [None, "hot_a"]


def slow(*flags):
    return pytest.param(flags, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "flags",
    [
        ("-Wl,-z,lazy",),
        ("-Wl,-z,now",),
        ("-fcf-protection", "-Wl,-z,ibtplt"),
        ("-fuse-ld=gold",),
        slow("-fuse-ld=lld"),
        slow("-fuse-ld=lld", "-fcf-protection", "-Wl,-z,force-ibt"),
        slow("-fuse-ld=lld", "-Wl,-z,retpolineplt"),
        slow("-fuse-ld=lld", "-Wl,-z,retpolineplt,-z,now"),
        slow("-fuse-ld=mold"),
        slow("-fuse-ld=mold", "-Wl,-z,now"),
        slow("-m32"),
        slow("-m32", "-fcf-protection", "-Wl,-z,ibtplt"),
        slow("-m32", "-fuse-ld=lld"),
    ],
    ids=" ".join,
)
def test_each_call_goes_to_the_stub_of_its_function(odd, flags):
    code = tool("objdump", "--disassemble=call_out", odd(*flags))
    targets = [int(found, 16) for found in re.findall(r"\s(?:callq?|bl)\s+([0-9a-f]+) ", code)]
    stubs = ["getenv@plt", "free@plt", "pick@plt", "puts@plt"]
    for offset in 0, 5:
        assert names(odd(*flags), *(target + offset for target in targets))[-4:] == stubs


def test_stubs_of_a_static_program_are_named_after_their_ifuncs():
    assert names(split("-static"), "strlen@plt") == ["strlen@plt"]


def test_cxx_by_mangled_whole_and_plain_name():
    libstdcxx = tool("g++", "-print-file-name=libstdc++.so.6").strip()
    mangled, whole = "_ZNSt6thread4joinEv", "std::thread::join()"
    assert names(libstdcxx, mangled, whole, "std::thread::join", "join") == [whole] * 3 + [None]


def test_the_kernel():
    need_root()
    lines = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    starts = sorted({int(line[0], 16) for line in lines})
    start = next(int(line[0], 16) for line in lines if line[2] == "vfs_read")
    by_name, by_address = lookup("kernel", "vfs_read", start + 1)
    assert extent(by_name) == extent(by_address) == (start, starts[bisect.bisect(starts, start)])
    assert by_address["name"] == "vfs_read"
    assert names("kernel", 0x400000, "no_such_function") == [None, None]


def test_text_and_queries_as_people_save_them():
    (answer,) = lookup(split(), "hot_a")
    start, end = extent(answer)
    queries = f"\ufeffhot_a \r\n\r\n{start + 2:#X}\r\n{start:016x}\n\x1b[2J"
    row = f"{start:#x}-{end:#x}  function  hot_a"
    expected = [row, f"{row}+0x2", row, "\\x1b[2J  not found"]
    assert run("lookup", split(), input=queries).stdout.splitlines() == expected


def test_it_answers_each_query_as_it_comes(spawn):
    process = spawn(PTOP, "lookup", split(), stdin=-1, stdout=-1, bufsize=0)
    for name in b"hot_a\n", b"hot_b\n":
        process.stdin.write(name)
        assert process.stdout.readline().endswith(name)


def test_what_is_no_elf_file_is_refused_in_one_line(tmp_path):
    (tmp_path / "text").write_text("hello")
    tool("mkfifo", tmp_path / "fifo")
    for name, words in ("text", "no ELF"), ("fifo", "not a regular"), ("none", "No such file"):
        (line,) = run("lookup", tmp_path / name, "main", status=1).stderr.splitlines()
        assert name in line and words in line
    assert "needs a file" in run("lookup", status=2).stderr


def test_damage_costs_only_names(tmp_path):
    whole, chance = split("-rdynamic").read_bytes(), random.Random(1)
    for attempt in range(40):
        damaged = bytearray(whole[: chance.randrange(len(whole))] if attempt % 2 else whole)
        for _ in range(0 if attempt % 2 else 60):
            damaged[chance.choice([1, -1]) * chance.randrange(2500)] = chance.randrange(256)
        (tmp_path / "app").write_bytes(damaged)
        result = run("lookup", tmp_path / "app", "hot_a", "0x1100", status=None)
        assert result.returncode == 0 or "no ELF file" in result.stderr


def test_a_truncated_file_keeps_what_is_left(tmp_path):
    app = install(split("-rdynamic"), tmp_path / "app")
    tool("truncate", "-s", "-1000", app)
    assert lookup(app, "hot_a") == lookup(split("-rdynamic"), "hot_a")


@pytest.mark.slow
@pytest.mark.parametrize(
    "target", ["powerpc-linux-gnu", "aarch64_be-linux-gnu", "aarch64-linux-gnu"]
)
def test_files_of_other_machines(tmp_path, target):
    (tmp_path / "a.c").write_text("int far(int), n[3]; int near(int x) { return far(x) + n[x]; }")
    flags = f"--target={target}", "-fuse-ld=lld", "-nostdlib", "-shared", "-fPIC"
    tool(need_program("clang"), *flags, "-o", tmp_path / "a.so", tmp_path / "a.c")
    assert assert_agrees_with_readelf(tmp_path / "a.so") >= 2
    if target == "aarch64-linux-gnu":
        code = tool(need_program("llvm-objdump"), "-d", tmp_path / "a.so")
        assert names(tmp_path / "a.so", int(re.search(r"\sbl\s+(\w+)", code)[1], 16)) == ["far@plt"]


def test_a_run_with_no_look_up_by_name_builds_no_name_tree():
    """One ptop counts, with a breakpoint, how often another indexes a name."""
    fixed = "setarch", "-R"
    own = tool(*fixed, "sh", "-c", f"exec {PTOP} maps $$").splitlines()
    first = next(line for line in own if line.endswith(str(PTOP.resolve()))).split("-")[0]
    address = int(first, 16) + extent(lookup(PTOP, "name_spellings")[0])[0]

    def indexed(*arguments):
        command = "--", *fixed, "sh", "-c", '"$@" >/dev/null', "sh", PTOP, *arguments
        return summary("-e", f"mem:{address:#x}:x", "-c", 1, *command)["samples"]

    assert indexed("-b", "--", split(), 0.05) == 0
    assert indexed("lookup", split(), "0x1100") == 0
    assert indexed("lookup", split(), "hot_a") > 0
