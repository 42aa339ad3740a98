"""ptop on a terminal, read by its panes."""

import os
import re
import select
import socket
import statistics
import time
from pathlib import Path

from pytest import approx

from support.noise import measured
from support.terminal import DOWN, HOME, Terminal

TITLE = re.compile(r"[─-] (\w.*?) (?:/.*? )?[─-]")
ANSWER_SECONDS = 5
READINGS, READING_SECONDS = 5, 0.2


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Panes(Terminal):
    def _has_keys_to_read(self):
        far_end = os.open(self.device, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            return bool(select.select([far_end], [], [], 0)[0])
        finally:
            os.close(far_end)

    def _is_asleep(self):
        return Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(") ")[2][0] in "SZ"

    def press(self, *keys):
        """Waits for the answer, so that no later wait is content with a frame from before it.

        ptop's main thread draws between reading keys and going back to sleep. `send` does not wait.
        """
        self.send(*keys)
        deadline = time.monotonic() + ANSWER_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            answered = not self._has_keys_to_read() and self._is_asleep()
            before = len(self.output)
            # With nothing to read, it was not a full link that it slept on.
            if not self.read(0 if answered else 0.002) or answered and len(self.output) == before:
                break

    @property
    def breadcrumb(self):
        return re.split(r"\s{2,}", self.lines[1].strip())[0]

    @property
    def selection(self):
        """The text that is highlighted, below the header."""
        rows = (self.screen.buffer[y] for y in range(2, self.screen.lines))
        cells = (row[x] for row in rows for x in range(self.screen.columns))
        return "".join(cell.data for cell in cells if cell.reverse).strip()

    def pane(self, title):
        """The lines from under that title to the next, where panes are one above the other."""
        found, inside = [], False
        for line in self.lines:
            if heading := TITLE.match(line):
                inside = heading[1].startswith(title)
            elif inside:
                found.append(line)
        return found

    def row(self, title, name):
        """The words of the pane's row of figures that holds that name; else an empty list."""
        rows = (line.split() for line in self.pane(title)[1:])
        return next((row for row in rows if name in row and re.match(r"\d|-|gone", row[0])), [])

    def share(self, title, name):
        row = self.row(title, name)
        return float(row[0][:-1]) if row and row[0].endswith("%") else 0

    def measure(self, read, what):
        """Waits until `read` gives any figure, and takes the median of the next refreshes.

        Waiting for the right figure instead would pass on one lucky refresh.
        """
        self.wait_until(read, what)
        readings = []
        for _ in range(READINGS):
            self.watch(READING_SECONDS)
            readings.append(read() or 0)
        return measured(statistics.median(readings), f"{what}: {readings}\n{self.text}")

    def measure_match(self, pattern):
        """Of the number in the pattern's first group."""
        return self.measure(
            lambda: (match := re.search(pattern, self.text, re.M)) and float(match[1]), pattern
        )

    def assert_share(self, title, name, wanted, within=8):
        """A symbol's is among user code: beside busy neighbours, switches take many samples."""

        def read():
            whole = 100 - self.share("DSOs", "[kernel]") * (title == "Symbols")
            return whole and 100 * self.share(title, name) / whole

        assert self.measure(read, f"the share of {name}") == approx(wanted, abs=within)

    def wait_exact_share(self, title, name, wanted):
        """For a recording or a frozen screen, which only a key changes."""
        self.wait_until(lambda: self.share(title, name) == wanted, f"{name} at {wanted}%")

    def wait_breadcrumb(self, *steps):
        wanted = " › ".join(steps)
        self.wait_until(lambda: self.breadcrumb == wanted, wanted)

    def wait_selected(self, text):
        self.wait_until(lambda: text in self.selection, f"{text} to be selected")

    def select(self, text):
        """Moves down the pane in focus to the row with that text."""
        self.press(HOME)

        def step():
            if text in self.selection:
                return True
            before = self.selection
            self.press(DOWN)
            if self.selection == before:
                self.press(HOME)
            return text in self.selection

        self.wait_until(step, f"a row with {text}")

    def freeze(self):
        self.press("f")
        self.wait_for("FROZEN")
