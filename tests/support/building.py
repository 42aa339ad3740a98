"""Runs make as a user would, on this machine or on one that lacks something."""

import os
import subprocess

OPTIONAL_HEADERS = "bpf/libbpf.h", "Zydis/Zydis.h", "capstone/capstone.h", "elfutils/debuginfod.h"


def run_make(folder, *arguments, launcher=()):
    """The finished process. It gets nothing from the make that runs the tests."""
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    options = {"capture_output": True, "text": True, "umask": 0o077}
    return subprocess.run([*launcher, "make", *arguments], cwd=folder, env=environment, **options)


def hide_headers(folder, *headers, text="#error hidden\n"):
    """A setting for make that puts this text in the place of these system headers."""
    for header in headers:
        (folder / header).parent.mkdir(parents=True, exist_ok=True)
        (folder / header).write_text(text)
    return f"CPPFLAGS=-I{folder}"
