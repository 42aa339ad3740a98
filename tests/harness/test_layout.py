"""The layout checks of `make lint` catch planted faults."""

import subprocess
import sys

import pytest

from support.paths import ROOT

SOUND = {
    "core/a/one.h": '#include "core/b/two.h"\nstruct one {\n};\nstruct two *next(void)\n{\n}',
    "core/b/two.h": '#include "core/b/inner/three.h"\n/* struct one { */ char *s = "enum one {";',
    "core/b/inner/three.h": "#include <stdio.h>\nstruct one;",
    "sources/disasm/decoder_zydis.c": "struct decoder {\n};",
    "sources/disasm/decoder_capstone.c": "struct decoder {\n};",
    "tui/main.c": '#include "sources/live.h"',
    "tui/cli/list.c": '#include "sources/live.h"',
    "tests/unit/one_test.c": "struct one {\n};",
    ".ci/run": "",
}


def complaints(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    command = [sys.executable, ROOT / ".ci/layout.py"]
    result = subprocess.run(
        command, input="\n".join(files), cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == bool(result.stderr)
    return result.stderr


def test_a_sound_tree_passes(tmp_path):
    assert complaints(tmp_path, SOUND) == ""


def test_a_long_cycle_is_printed_with_an_include_for_each_edge(tmp_path):
    text = complaints(tmp_path, {**SOUND, "core/b/inner/back.c": '\n#include "core/a/one.h"'})
    assert text.splitlines() == [
        "lint: include cycle: core/a -> core/b -> core/b/inner -> core/a",
        "    core/a/one.h:1 includes core/b/two.h",
        "    core/b/two.h:1 includes core/b/inner/three.h",
        "    core/b/inner/back.c:2 includes core/a/one.h",
    ]


@pytest.mark.parametrize(
    "name, text, complaint",
    [
        ("core/b/inner/up.c", '#include "core/b/two.h"', "include cycle"),
        ("core/b/inner/up.c", '#include "../two.h"', "from the top"),
        ("core/a/x.c", "#include <curses.h>", "core/ knows neither"),
        ("sources/x.c", '#include "tui/app.h"', "does not know the screen"),
        ("tui/screen/x.c", '#include "sources/live.h"', "only main.c and cli/"),
        ("tui/x.c", "\nstatic const struct one {\n} x;", "core/a/one.h:2, tui/x.c:2"),
        ("tui/x.c", "ARRAY(union one\n{ int x; }) all;", "the tag one"),
        ("tui/x.c", "enum __attribute__((packed)) one { X };", "the tag one"),
        ("tui/x.c", "struct decoder {\n};", "the tag decoder"),
        (".packaging/standalone.c", "", "dot folder"),
        (".packaging/completion/_ptop", "", "dot folder"),
        (".ci/install.mk", "", "dot folder"),
        ("tui/.old/anything", "", "dot folder"),
    ],
)
def test_a_planted_fault(tmp_path, name, text, complaint):
    assert complaint in complaints(tmp_path, {**SOUND, name: text})
