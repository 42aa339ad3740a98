"""busy.py work WORKERS | gaps: see tests/bench/runtimes.py."""

import ast
import difflib
import inspect
import json
import os
import sys
import time

DEPTH, SHORTEST_GAP, LONGEST_GAP = 30, 2_000, 300_000


def work(source):
    tree = ast.parse(source)
    lines = ast.unparse(tree).splitlines()
    return json.dumps(list(difflib.unified_diff(source.splitlines(), lines)), indent=1)


def gaps(depth, nanoseconds):
    if depth:
        return gaps(depth - 1, nanoseconds)
    clock, lost, away = time.monotonic_ns, 0, 0
    start = last = clock()
    while last - start - away < nanoseconds:
        now = clock()
        if now - last > LONGEST_GAP:
            away += now - last
        elif now - last > SHORTEST_GAP:
            lost += now - last
        last = now
    return 100 * lost / (last - start - away)


def main():
    if sys.argv[1] == "gaps":
        for seconds in sys.stdin:
            print(gaps(DEPTH, int(float(seconds) * 1e9)), flush=True)
        return
    source = inspect.getsource(json.decoder)
    work(source)
    # Workers wait for the last fork, or they would starve their parent.
    wait, start = os.pipe()
    is_parent = all(os.fork() for _ in range(int(sys.argv[2]) - 1))
    if is_parent:
        print("ready", flush=True)
    os.close(start)
    os.read(wait, 1)
    while True:
        work(source)


main()
