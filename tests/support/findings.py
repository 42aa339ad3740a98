"""For the tests of findings. A busy machine has real ones, so each test picks out its own."""

from support.stuck import ReportFile


def findings(report, kind, **subject):
    """Those of that kind whose cgroup or pid is as given."""
    wanted = {"kind": kind, **subject}
    return [finding for finding in report["findings"] if wanted.items() <= finding.items()]


class Findings(ReportFile):
    def first(self, kind, holds=lambda finding: True, **subject):
        """Waits for one. The first report may have only the start of an incident."""

        def find(report):
            return next(filter(holds, findings(report, kind, **subject)), None)

        return find(self.until(find, f"a finding of {kind} for {subject}", 60))

    def ever(self, kind, **subject):
        """All so far."""
        return [found for report in self.all() for found in findings(report, kind, **subject)]

    def skip(self, count=1):
        """Waits for that many more reports."""
        self.taken = len(self.all())
        for _ in range(count):
            self.until(lambda _: True, "a report", 60)
