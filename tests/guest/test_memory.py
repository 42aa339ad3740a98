"""The memory that stays, on an older kernel."""

from guest.machine import on_one_kernel, quote
from support.conditions import wait_for


@on_one_kernel
def test_a_heap_is_charged_to_the_code_that_keeps_it(x86):
    leak = x86.start(x86.workload("leak.c"), "heap", 2, 70)
    ptop = x86.start(
        "sh",
        "-c",
        f"exec {quote(*x86.profiler, '--json', '-e', 'kept-memory', '-p', leak)} >/tmp/kept",
    )
    try:
        wait_for(
            lambda: x86.run("grep -q remember /tmp/kept", status=None).returncode == 0, "the leak"
        )
    finally:
        x86.run(f"kill {ptop} {leak}; rm /tmp/kept")
