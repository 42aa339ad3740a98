"""Reads the counter rows of a JSON report."""


def rows(report):
    return {row["id"]: row for row in report["counters"]}


def total(report, event):
    """The sum over the rows that counted the event, or None if none did."""
    counts = [row["events"].get(event) for row in report["counters"]]
    counts = [count for count in counts if count is not None]
    return sum(counts) if counts else None


def by_comm(report, event):
    """In a report by thread, the event's count for each thread's name."""
    return {row["id"].rsplit("-", 1)[0]: row["events"][event] for row in report["counters"]}
