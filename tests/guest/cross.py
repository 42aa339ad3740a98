"""Builds ptop and the workloads for arm64, with clang and an unpacked sysroot."""

import functools
import os
import subprocess

from guest.debian import arm64_musl, arm64_sysroot
from support.conditions import need_program
from support.paths import BUILD, ROOT
from support.workloads import workload


def target_flags():
    need_program("ld.lld")
    return ["--target=aarch64-linux-gnu", f"--sysroot={arm64_sysroot()}"]


@functools.cache
def arm64_ptop():
    build, sysroot = BUILD / "arm64", arm64_sysroot()
    settings = {
        "BUILD": os.path.relpath(build, ROOT),
        "CC": " ".join(["clang", *target_flags()]),
        "CFLAGS": "-O1",
        "CXXABI": " ".join(map(str, sysroot.glob("usr/lib/llvm-*/lib/libc++abi.a"))),
        "LDFLAGS": "-fuse-ld=lld",
        "BPF_CC": f"clang --sysroot={sysroot} -idirafter {sysroot}/usr/include/aarch64-linux-gnu",
    }
    command = ["make", "-s", f"-j{os.cpu_count()}", *map("=".join, settings.items())]
    environment = {**os.environ, "MAKEFLAGS": ""}
    subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL, check=True)
    return build / "ptop"


def arm64_workload(source, *flags):
    compiler = "clang++" if source.endswith(".cc") else "clang"
    return workload(source, *target_flags(), "-fuse-ld=lld", *flags, compiler=compiler)


def arm64_musl_workload(source):
    """Linked statically."""
    include, lib = (arm64_musl() / part / "aarch64-linux-musl" for part in ("include", "lib"))
    flags = "-static", "-nostdlibinc", f"-isystem{include}", f"-B{lib}", f"-L{lib}"
    return arm64_workload(source, *flags)
