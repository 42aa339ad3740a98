"""What is true of the stacks of the programs in tests/workloads/python."""

import re
from collections import Counter

from pytest import approx

from support.noise import measured
from support.paths import WORKLOADS
from support.stacks import CUT, Stacks

SHARES, SCENES = (WORKLOADS / "python" / name for name in ("shares.py", "scenes.py"))


def python_stacks(folded):
    """Without what tells namesakes apart, and without the enclosing function, which 3.9 lacks."""
    weights = Counter()
    for stack, weight in Stacks.parse(folded).weights.items():
        weights[re.sub(r" \([^;]*\)|\w+\.<locals>\.", "", stack)] += weight
    return Stacks(weights)


def check_shares(stacks, tolerance=5):
    """Of shares.py. Gives the share of Cart.total."""
    total, discount = stacks.through("Cart.total"), stacks.through("discount")
    for found, caller in (total, "checkout;Cart.total"), (discount, "browse;discount"):
        assert measured(found.percent("<module>", "main", caller), found) > 99.5
        assert measured(found.percent(CUT), found.through(CUT)) <= 2
    percent = 100 * total.total / (total.total + discount.total)
    assert measured(percent, stacks) == approx(70, abs=tolerance)
    return percent


def check_blocked(stacks):
    """Of the scene of that name."""
    event = stacks.matching(r";Thread.run;await_event;Event.wait;Condition.wait;")
    pipe = stacks.matching(r";_start;.*;<module>;blocked;await_input;")
    # On a busy machine the unwind tables can come too late.
    assert measured(min(event.total, pipe.total), stacks, may_be_zero=True) > 0
    assert event.total + pipe.total == stacks.total, stacks
