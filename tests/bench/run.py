"""make bench [BENCH='steady storm']: needs root, perf, and a machine that does nothing else."""

import sys

from bench import (
    corners,
    cut,
    debug_build,
    offline,
    recorder,
    runtimes,
    signals,
    size,
    soak,
    targets,
    top,
)

PARTS = {
    "steady": top.steady,
    "storm": top.stormy,
    "overhead": top.overhead,
    "copies": top.copies,
    "switches": targets.switches,
    "births": targets.births,
    "runtimes": runtimes.runtimes,
    "signals": signals.signals,
    "recording": offline.recording,
    "stacks": offline.stacks,
    "cut": cut.cut_stacks,
    "inlined": debug_build.inlined,
    "lookup": offline.lookups,
    "scale": size.scale,
    "corners": corners.corners,
    "soak": soak.soak,
    "recorder": recorder.recorder,
    "week": recorder.week,
}
# They take long, so they run only by name.
LONG = "soak", "recorder", "week"


def main(names):
    if unknown := set(names) - set(PARTS):
        sys.exit(f"unknown benchmark {min(unknown)!r}; they are {', '.join(PARTS)}")
    for name in names or [name for name in PARTS if name not in LONG]:
        PARTS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
