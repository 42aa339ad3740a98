"""Call stacks, read from ptop's folded output."""

from collections import Counter

CUT = "[cut]"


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

    def through(self, *calls):
        """Those in which these functions call each other directly, in this order."""
        wanted = f";{';'.join(calls)};"
        return Stacks({stack: n for stack, n in self.weights.items() if wanted in f"{stack};"})

    def percent(self, *calls):
        assert self.total, "there are no such stacks"
        return 100 * self.through(*calls).total / self.total

    def __repr__(self):
        return "\n".join(f"{stack} {weight}" for stack, weight in self.weights.most_common(12))
