"""For the tests of files and processes that do not answer."""

import json

from support.conditions import wait_for
from support.naming import has_notice


class ReportFile:
    """The reports of a running ptop. Unlike reading a pipe, waiting for one has a timeout."""

    def __init__(self, read_text):
        self.read_text, self.taken = read_text, 0

    def all(self):
        return [json.loads(line) for line in self.read_text().split("\n")[:-1]]

    def until(self, condition, what, timeout=25):
        """The first report since the last one returned that meets the condition."""

        def find():
            for report in self.all()[self.taken :]:
                self.taken += 1
                if condition(report):
                    return report

        return wait_for(find, what, timeout)


def says_stuck(report, *words):
    return has_notice(report, "not answer", *words)


def loading_dsos(report):
    return {row["dso"] for row in report["rows"] if row["symbol"] == "[loading]"}
