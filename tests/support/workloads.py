"""Builds the programs in tests/workloads, whose true profiles are known."""

import fcntl
import functools
import hashlib
import subprocess

from support.paths import BUILD, WORKLOADS


def compile_workload(source, output, *flags, compiler=None):
    compiler = compiler or ("g++" if str(source).endswith(".cc") else "gcc")
    command = [compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", "-o", output, WORKLOADS / source]
    subprocess.run([*command, *flags, "-ldl"], check=True)
    return output


@functools.cache
def workload(source, *flags, compiler=None):
    """The program, named like its source. Tests share it, so copy it before changing it."""
    variant = hashlib.sha1(repr((flags, compiler)).encode()).hexdigest()[:8]
    output = BUILD / "workloads" / variant / (WORKLOADS / source).stem
    output.parent.mkdir(parents=True, exist_ok=True)
    newest = max(path.stat().st_mtime for path in [WORKLOADS / source, *WORKLOADS.iterdir()])
    # Suites may run side by side.
    with open(output.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists() or output.stat().st_mtime < newest:
            compile_workload(source, output, *flags, compiler=compiler)
    return output
