"""What is true of the stacks of deep.c, on every kernel."""

from support.noise import measured
from support.stacks import CUT, Stacks

# For each kind of stack that can be whole: the frames between its function and the leaf.
WHOLE_KINDS = {
    "untouched": "",
    "large": "",
    "locked": "",
    "deep": "(;recurse){4001}",
    "alternate": ";.*raise.*;handler",
}
KINDS = (*WHOLE_KINDS, "too_large", "too_deep")
NAPS = ("--off-cpu", "--format", "folded")


def check_whole(stacks, kind):
    """Returns the percentage that came through the usual caller."""
    found = stacks.through(kind).through("leaf")
    callers = "^deep;[^;]+;[^;]+;run_kind;(often|seldom)"
    whole = found.matching(f"{callers};{kind}{WHOLE_KINDS[kind]};leaf")
    assert whole.total + found.through(CUT, kind).total == found.total, found
    assert whole.total, stacks
    # A busy machine can leave the ring full for a moment.
    assert measured(100 * whole.total / found.total, found) >= 98
    return whole.percent("often")


def check_cut(stacks):
    """Only the stacks that are past a limit are cut, and they gain no callers."""
    cut = stacks.through("leaf").through(CUT)
    too_large = cut.through(CUT, "too_large", "leaf")
    too_deep = cut.matching(r"^deep;\[cut\](;recurse){4080,};leaf")
    assert too_large.total and too_deep.total, cut
    return 100 * Stacks(cut.weights - too_large.weights - too_deep.weights).total / stacks.total
