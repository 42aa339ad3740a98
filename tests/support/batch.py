"""Runs ptop as a script would."""

import json
import subprocess

from support.paths import PTOP


def run(*arguments, status=0, timeout=120, **options):
    """The finished process, with its output as text. A status of None accepts any."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    command = [PTOP, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert status in (None, result.returncode), f"status {result.returncode}: {result.stderr}"
    return result


def reports(*arguments, **options):
    """Each JSON object that a run prints."""
    return [json.loads(line) for line in run("--json", *arguments, **options).stdout.splitlines()]


def summary(*arguments, **options):
    """The one report of a whole run."""
    (report,) = reports("--summary", *arguments, **options)
    return report


def share(report, field="percent", **values):
    """The summed field of the rows that have these values."""
    return sum(row[field] for row in report["rows"] if values.items() <= row.items())


def user_code(report, **values):
    """A report of the rows with these values, less the kernel's, with percents among themselves.

    Beside neighbours that wake often, switches and interrupts take a seventh of a loop's time.
    """
    rows = [row for row in report["rows"] if values.items() <= row.items()]
    rows = [row for row in rows if row["dso"] not in ("[kernel]", "[bpf]")]
    total = sum(row["weight"] for row in rows)
    return {**report, "rows": [{**row, "percent": 100 * row["weight"] / total} for row in rows]}
