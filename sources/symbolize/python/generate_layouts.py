#!/usr/bin/env python3
"""Prints layouts.h from the headers of CPython installations, one for each minor version.

    generate_layouts.py PREFIX... >sources/symbolize/python/layouts.h

The offsets are the same on x86-64 and arm64.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

FRAME, CODE = "_PyInterpreterFrame", "PyCodeObject"


def at(structure, member):
    return f"offsetof({structure}, {member})"


def threads(minor):
    fields = {
        "runtime_interpreters": at("_PyRuntimeState", "interpreters.head"),
        "interpreter_next": at("PyInterpreterState", "next"),
        "interpreter_threads": at(
            "PyInterpreterState", "threads.head" if minor >= 11 else "tstate_head"
        ),
        "thread_next": at("PyThreadState", "next"),
        "thread_interpreter": at("PyThreadState", "interp"),
        "thread_id": at("PyThreadState", "thread_id"),
        "thread_frame": at(
            "PyThreadState", "frame" if minor < 11 else "cframe" if minor < 13 else "current_frame"
        ),
    }
    if minor in (11, 12):
        fields["cframe_size"] = "sizeof(_PyCFrame)"
        fields["cframe_frame"] = at("_PyCFrame", "current_frame")
        fields["cframe_previous"] = at("_PyCFrame", "previous")
    return fields


def collector(minor):
    state = "struct _gc_runtime_state"
    fields = {
        "interpreter_gc": at("PyInterpreterState", "gc"),
        "gc_collecting": at(state, "collecting"),
    }
    if minor < 13:
        fields["gc_youngest"] = at(state, "generation0")
        fields["gc_generations"] = at(state, "generations")
    return fields


def frames(minor, free_threaded):
    if minor < 11:
        members = {"size": "f_lineno", "previous": "f_back", "code": "f_code"}
        members.update(globals="f_globals", instruction="f_lasti")
        return {f"frame_{name}": at("PyFrameObject", member) for name, member in members.items()}
    fields = {
        "frame_size": at(FRAME, "localsplus"),
        "frame_previous": at(FRAME, "previous"),
        "frame_code": at(FRAME, "f_executable" if minor >= 13 else "f_code"),
        "frame_globals": at(FRAME, "f_globals"),
        "frame_instruction": at(FRAME, "instr_ptr" if minor >= 13 else "prev_instr"),
        "frame_owner": at(FRAME, "owner"),
        "owner_generator": "FRAME_OWNED_BY_GENERATOR",
        "code_first_traceable": at(CODE, "_co_firsttraceable"),
        "code_bytecode": at(CODE, "co_code_adaptive"),
    }
    if minor == 11:
        fields["frame_is_entry"] = at(FRAME, "is_entry")
    else:
        fields["owner_shim"] = "FRAME_OWNED_BY_" + ("INTERPRETER" if minor >= 14 else "CSTACK")
    if free_threaded and minor >= 14:
        fields["frame_bytecode_index"] = at(FRAME, "tlbc_index")
        fields["code_bytecode_copies"] = at(CODE, "co_tlbc")
        fields["copies_entries"] = at("_PyCodeArray", "entries")
    return fields


def objects(minor):
    fields = {
        "object_type": at("PyObject", "ob_type"),
        "type_basic_size": at("PyTypeObject", "tp_basicsize"),
        "code_size": at(CODE, "co_code_adaptive") if minor >= 11 else f"sizeof({CODE})",
        "code_name": at(CODE, "co_qualname" if minor >= 11 else "co_name"),
        "code_file": at(CODE, "co_filename"),
        "code_line_table": at(CODE, "co_linetable" if minor >= 10 else "co_lnotab"),
        "code_first_line": at(CODE, "co_firstlineno"),
        # Before 3.11, the bytecode's address stands for its length.
        "code_length": at("PyVarObject", "ob_size") if minor >= 11 else at(CODE, "co_code"),
        "bytes_size": at("PyVarObject", "ob_size"),
        "bytes_data": at("PyBytesObject", "ob_sval"),
        "str_length": at("PyASCIIObject", "length"),
        "str_state": at("PyASCIIObject", "state"),
        "str_kind_shift": "kind_shift()",
        "str_ascii_data": "sizeof(PyASCIIObject)",
        "str_compact_data": "sizeof(PyCompactUnicodeObject)",
        "dict_keys": at("PyDictObject", "ma_keys"),
        "keys_entry_count": at("PyDictKeysObject", "dk_nentries"),
        "keys_indices": at("PyDictKeysObject", "dk_indices"),
    }
    for name in ("log2_index_bytes", "kind") if minor >= 11 else ("size",):
        fields[f"keys_{name}"] = at("PyDictKeysObject", f"dk_{name}")
    return fields


METHODS = {
    "frame_locals": at("PyFrameObject", "f_localsplus"),
    "code_local_count": at(CODE, "co_nlocals"),
    "code_cell_arguments": at(CODE, "co_cell2arg"),
    "object_first_field": at("PyCellObject", "ob_ref"),
    "type_flags": at("PyTypeObject", "tp_flags"),
    "type_mro": at("PyTypeObject", "tp_mro"),
    "type_dict": at("PyTypeObject", "tp_dict"),
    "tuple_items": at("PyTupleObject", "ob_item"),
    "function_code": at("PyFunctionObject", "func_code"),
    "function_name": at("PyFunctionObject", "func_qualname"),
}

# Where _Py_DebugOffsets has the same offsets.
PUBLISHED = {
    "free_threaded": "free_threaded",
    "runtime_interpreters": "runtime_state.interpreters_head",
    "interpreter_next": "interpreter_state.next",
    "interpreter_threads": "interpreter_state.threads_head",
    "interpreter_gc": "interpreter_state.gc",
    "gc_collecting": "gc.collecting",
    "thread_next": "thread_state.next",
    "thread_interpreter": "thread_state.interp",
    "thread_id": "thread_state.thread_id",
    "thread_frame": "thread_state.current_frame",
    "frame_size": "interpreter_frame.localsplus",
    "frame_previous": "interpreter_frame.previous",
    "frame_code": "interpreter_frame.executable",
    "frame_instruction": "interpreter_frame.instr_ptr",
    "frame_owner": "interpreter_frame.owner",
    "object_type": "pyobject.ob_type",
    "code_name": "code_object.qualname",
    "code_file": "code_object.filename",
    "code_line_table": "code_object.linetable",
    "code_first_line": "code_object.firstlineno",
    "code_bytecode": "code_object.co_code_adaptive",
}

PROGRAM = """
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#else
/* Objects/dict-common.h is not installed. */
struct _dictkeysobject {
    Py_ssize_t dk_refcnt, dk_size;
    void *dk_lookup;
    Py_ssize_t dk_usable, dk_nentries;
    char dk_indices[];
};
#endif

static int kind_shift(void)
{
    const PyASCIIObject str = { .state = { .kind = 1, .compact = 1, .ascii = 1 } };
    unsigned bits;

    memcpy(&bits, &str.state, sizeof(bits));
    if (bits >> __builtin_ctz(bits) != (1 | 8 | 16))
        abort();
    return __builtin_ctz(bits);
}

int main(void)
{
%s
}
"""


def evaluate(include, free_threaded, expressions):
    """An initializer with the value of each expression."""
    body = "".join(f'printf("%d ", (int)({value}));\n' for value in expressions.values())
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-w", f"-I{include}", f"-I{include}/internal", "-xc", "-", "-o", "a"]
        command += ["-DPy_GIL_DISABLED"] * free_threaded
        subprocess.run(command, input=PROGRAM % body, text=True, cwd=folder, check=True)
        values = subprocess.check_output([f"{folder}/a"], text=True).split()
    return "{ " + ", ".join(f".{name} = {n}" for name, n in zip(expressions, values)) + " }"


def rows(include):
    minor = int(include.name.split(".")[1].rstrip("dt"))
    for free_threaded in range(1 + (minor >= 13)):
        fields = {"minor": minor, "free_threaded": free_threaded}
        fields.update({**threads(minor), **frames(minor, free_threaded), **objects(minor)})
        fields.update(collector(minor))
        fields.update(METHODS if minor < 11 else {})
        row = "{ .layout = " + evaluate(include, free_threaded, fields)
        if minor >= 13:
            places = {name: at("_Py_DebugOffsets", member) for name, member in PUBLISHED.items()}
            row += ", .published = " + evaluate(include, free_threaded, places)
        yield row + " },"


def main():
    lines = [
        "/* Made by generate_layouts.py. */",
        "#pragma once\n",
        '#include "sources/bpf/python_types.h"\n',
        "static const struct known_layout {",
        "struct python_layout layout;",
        "struct python_layout published; /* where _Py_DebugOffsets has each field, if it does */",
        "} known_layouts[] = {",
    ]
    for prefix in sys.argv[1:]:
        (header,) = {path.resolve() for path in Path(prefix).glob("include/python3.*/Python.h")}
        lines += rows(header.parent)
    name = f"--assume-filename={Path(__file__).with_name('layouts.h')}"
    subprocess.run(["clang-format", name], input="\n".join([*lines, "};\n"]), text=True, check=True)


if __name__ == "__main__":
    main()
