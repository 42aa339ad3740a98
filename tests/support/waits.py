"""Checks of waiting time that hold on every kernel."""

from pytest import approx

from support.batch import share
from support.noise import measured

STUCK_REASONS = "lock", "sleep", "network", "poll", "pipe", "child"
STUCK_THREADS = len(STUCK_REASONS) + 3
BY_CAUSE = "--off-cpu", "--sort", "comm,symbol,reason,waker"
BY_CALLER = "--off-cpu", "--sort", "caller,reason,waker_caller"


def under(report, symbol, **values):
    """The share of the waiting that has this function on its stack."""
    return share(report, "children_percent", symbol=symbol, **values)


def waiting_threads(report, **values):
    """How many threads waited, on average."""
    return share(report, "weight", **values) / 1e9 / report["seconds"]


def stuck_is_ready(stat_lines):
    """Takes the lines of its threads' stat files."""
    asleep = [line for line in stat_lines if line.split()[2] == "S"]
    return len(asleep) == STUCK_THREADS


def check_naps(report, tolerance):
    long, short = (under(report, name, reason="sleep") for name in ("nap_long", "nap_short"))
    assert long and short, report["rows"][:8]
    assert under(report, "_start", reason="sleep") == approx(long + short, abs=0.01)
    asleep = [row for row in report["rows"] if row["reason"] == "sleep" and row["weight"]]
    assert {row["symbol"] for row in asleep} == {"hrtimer_nanosleep"}
    assert max(asleep, key=lambda row: row["weight"])["waker"] == "[timer]"
    assert measured(long / (long + short)) == approx(0.7, abs=tolerance)


def check_stuck(report):
    threads = [(reason, reason) for reason in STUCK_REASONS]
    for comm, reason in [*threads, ("terminal", "lock"), ("terminal", "other")]:
        waiting = waiting_threads(report, comm=comm, reason=reason)
        assert measured(waiting, f"{comm} on {reason}") == approx(1, abs=0.2)
        whole = approx(share(report, comm=comm), abs=0.01)
        # A starved ptop cuts the stacks whose CFI comes late.
        for function in f"stuck_on_{comm}", "run_job":
            assert measured(under(report, function, comm=comm), comm, may_be_zero=True) == whole
    assert measured(report["lost"]) == 0
