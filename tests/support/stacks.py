"""Call stacks, read from ptop's folded output, and what is true of the workloads' stacks."""

import re
import subprocess
from collections import Counter

import pytest

from support.batch import run
from support.noise import measured
from support.workloads import workload

CUT = "[cut]"
FOLDED = ("-g", "--format", "folded", "-F", 1999)
FOLDED_AT_SWITCHES = ("-g", "--format", "folded", "-e", "context-switches", "-c", 1)

# For each kind of frame in frames.c: which stacks have it, and what must then come before it.
FRAME_KINDS = {
    "signal": (r";handler;leaf", r";main;in_signal;.*raise.*;handler;"),
    "vdso": (r";in_vdso;.*clock_gettime.*;", r";main;in_vdso;"),
    "kernel": (r";getppid", r";main;in_kernel;getppid"),
    "aligned": (r";in_aligned;leaf", r";main;in_aligned;"),
    "epilogue": (r";brief", r";main;in_epilogue;brief"),
    "recursion": (r";in_recursion;.*;leaf", r";main;in_recursion(;recurse){50};leaf"),
    "thread": (r";in_thread;leaf", r"^frames;[^;]+;[^;]+;in_thread;"),
    "generated": (r";in_generated;.*leaf", r";main;in_generated;[^;]+;leaf"),
}

# The same for libc_calls.c.
LIBC_CALLS = {
    "sort": (r";main;.*;compare", r";main;in_sort;qsort.*;compare"),
    "format": (r";asprintf;", r";main;in_format;asprintf;"),
    "signal": (r";handler", r";main;in_signal;raise;.*;handler"),
    "thread": (r";in_thread;", r"^libc_calls;[^;]+;[^;]+;in_thread;"),
}

# The same for switches.go. Go's wrappers and inlined functions lie between.
GO_SWITCHES = {
    "c": (r";main.main;main.inC;.*spin_in_c$", r";runtime.cgocall;runtime.asmcgocall[^;]*;"),
    "callback": (
        r";main.callBack;main.(spin|inC;.*;spin_in_c)$",
        r";main.main;main.inCallback;(.*;runtime.cgocall;.*;bridge;callBack;.*;main.callBack){2}",
    ),
    "systemstack": (
        r"systemstack[^;]*;runtime...mheap..alloc.func1",
        r";runtime...mheap..alloc;runtime.systemst",
    ),
    "vdso": (r";time.now.*;.*clock_gettime", r";main.main;main.inVDSO;"),
    "signal": (r"Tgkill;.*;runtime.sighandler|\[cut\].*sighandler", r";main.main;main.inSignal;"),
    "growth": (r";runtime.copystack", r"^switches;runtime.morestack"),
}


class Stacks:
    """Weights by stack. A stack is its names joined by semicolons, outermost first."""

    def __init__(self, weights):
        self.weights = Counter(weights)
        self.total = sum(self.weights.values())

    @classmethod
    def parse(cls, folded):
        weights = Counter()
        for line in folded.splitlines():
            stack, weight = line.rsplit(" ", 1)
            weights[stack] += int(weight)
        return cls(weights)

    def matching(self, pattern):
        return Stacks({stack: n for stack, n in self.weights.items() if re.search(pattern, stack)})

    def through(self, *calls):
        """Those in which these functions call each other directly, in this order."""
        return self.matching(re.escape(";" + ";".join(calls)) + "(;|$)")

    def percent(self, *calls):
        assert self.total, "there are no such stacks"
        return 100 * self.through(*calls).total / self.total

    def __repr__(self):
        return "\n".join(f"{stack} {weight}" for stack, weight in self.weights.most_common(12))


def sample_stacks(*arguments, **options):
    return Stacks.parse(run(*FOLDED, *arguments, **options).stdout)


def assert_some(stacks, pattern):
    """On a busy machine the unwind tables can come too late for a short run."""
    assert measured(stacks.matching(pattern).total, stacks, may_be_zero=True) > 0


def check_callers(stacks, tolerance=6):
    """Of callers.c."""
    leaf = stacks.through("leaf")
    direct = leaf.matching(r";_start;.*;main;direct;leaf")
    sorting = leaf.matching(r";_start;.*;main;sorting;.+;compare;leaf")
    assert direct.total + sorting.total == leaf.total, stacks
    assert leaf.percent(CUT) == 0, leaf
    assert measured(leaf.total, stacks) > 0.8 * stacks.total
    assert measured(100 * direct.total / leaf.total, leaf) == pytest.approx(70, abs=tolerance)


def check_stubs(*flags):
    """No timer is sure to hit a stub, so this sets breakpoints on the jumps of a lazy call."""
    program = workload("callers.c", "-no-pie", "-Wl,-z,lazy", *flags)
    code = subprocess.check_output(["objdump", "-d", "-j.plt", "-j.plt.sec", program], text=True)
    jumps = re.findall(r"^ *(\w+):.*\t(?:bnd )?jmp", code, re.MULTILINE)
    stacks = Stacks({})
    for first in range(0, len(jumps), 4):
        events = ",".join(f"mem:0x{address}:x" for address in jumps[first : first + 4])
        result = run("-g", "--format", "folded", "-e", events, "-c", 1, "--", program, 0.05)
        stacks = Stacks(stacks.weights + Stacks.parse(result.stdout).weights)
    assert stacks.matching(r";main;sorting;[^;]+$").total >= 2, stacks
    assert stacks.percent(CUT) == 0, stacks


def check_frame_kind(stacks, kind, may_be_zero=False):
    """Of frames.c."""
    marker, callers = FRAME_KINDS[kind]
    found = stacks.matching(marker)
    assert measured(found.total, stacks, may_be_zero) > 0
    assert found.matching(callers).total == found.total, found
    assert found.percent(CUT) == 0, found.through(CUT)


def check_libc_calls(stacks):
    """Of libc_calls.c."""
    for marker, callers in LIBC_CALLS.values():
        found = stacks.matching(marker)
        assert measured(found.total, stacks, may_be_zero=True) > 0
        assert found.matching(callers).total == found.total, found
        assert measured(found.percent(CUT), found.through(CUT)) <= 2


def check_go_switch(stacks, kind):
    """Of switches.go."""
    marker, callers = GO_SWITCHES[kind]
    found = stacks.matching(marker)
    assert measured(found.matching(callers).total, found) > 0.95 * found.total
    assert measured(stacks.percent(CUT), stacks.through(CUT)) <= 2


def check_spawn(folded):
    """Of frames.c. No timer is sure to hit the parent in clone, but it always blocks there."""
    stacks = Stacks.parse(folded)
    found = stacks.matching(r";posix_spawn|;kernel_clone")
    assert found.matching(r";kernel_clone").total, stacks
    assert found.percent("main", "in_spawn") == 100, found
    assert found.percent(CUT) == 0, found.through(CUT)
