"""A program on a pseudo-terminal, seen as a person would see it."""

import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time

import pyte

ENTER, ESCAPE, TAB, BACK_TAB, BACKSPACE = "\r", "\x1b", "\t", "\x1b[Z", "\x7f"
UP, DOWN, RIGHT, LEFT = "\x1bOA", "\x1bOB", "\x1bOC", "\x1bOD"
HOME, END, PAGE_UP, PAGE_DOWN = "\x1bOH", "\x1bOF", "\x1b[5~", "\x1b[6~"

BEGIN_UPDATE, END_UPDATE = b"\x1b[?2026h", b"\x1b[?2026l"
# With a very short refresh, output may never pause.
LONGEST_BURST = 1
TIMEOUT = 30


class Screen(pyte.Screen):
    """Adds what xterm's description uses and pyte lacks."""

    last_drawn = " "

    def draw(self, data):
        self.last_drawn = data[-1]
        super().draw(data)

    def repeat(self, count=1, **_):
        self.draw(self.last_drawn * max(count, 1))

    def _scroll(self, count, edge, step):
        place = self.cursor.y
        self.cursor.y = (self.margins or (0, self.lines - 1))[edge]
        for _ in range(max(count, 1)):
            step()
        self.cursor.y = place

    def scroll_up(self, count=1, **_):
        self._scroll(count, 1, self.index)

    def scroll_down(self, count=1, **_):
        self._scroll(count, 0, self.reverse_index)


class Stream(pyte.ByteStream):
    csi = {**pyte.ByteStream.csi, "b": "repeat", "S": "scroll_up", "T": "scroll_down"}
    events = pyte.ByteStream.events | {"repeat", "scroll_up", "scroll_down"}


def _take_terminal():
    fcntl.ioctl(1, termios.TIOCSCTTY, 0)


class Terminal:
    """Output is read only while a method waits, so doing nothing is a stalled link.

    Like a terminal with synchronized output, it shows ptop's frames only when they are whole.
    A variable in env whose value is None is removed.
    """

    def __init__(self, command, columns=80, lines=24, env=None, preexec_fn=None, **options):
        self.screen = Screen(columns, lines)
        self.output = bytearray()
        self.exit_awaited = False
        self._stream = Stream(self.screen)
        self._shown = 0  # how much of the output the screen has had
        self._lines = None
        self.fd, far_end = os.openpty()
        self.device = os.ttyname(far_end)
        self.resize(columns, lines)
        self.first_modes = self.modes()
        settings = {**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8", "NO_COLOR": None}
        settings.update(env or {})
        options.setdefault("stdin", far_end)
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdout=far_end,
            stderr=far_end,
            env={name: value for name, value in settings.items() if value is not None},
            start_new_session=True,
            preexec_fn=lambda: (_take_terminal(), preexec_fn and preexec_fn()),
            **options,
        )
        os.close(far_end)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.hang_up()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def hang_up(self):
        if self.fd >= 0:
            os.close(self.fd)
        self.fd = -1

    def modes(self):
        return termios.tcgetattr(self.fd)

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        self._lines = None
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def _show(self, end):
        if end > self._shown:
            self._stream.feed(bytes(self.output[self._shown : end]))
            self._shown, self._lines = end, None

    def _show_whole_frames(self):
        since = max(self._shown - len(BEGIN_UPDATE), 0)
        begin = self.output.rfind(BEGIN_UPDATE, since)
        self._show(begin if begin > self.output.rfind(END_UPDATE, since) else len(self.output))

    def read(self, timeout):
        """Takes in the next burst of output. False once the far end has closed."""
        deadline = time.monotonic() + timeout + LONGEST_BURST
        while time.monotonic() < deadline and select.select([self.fd], [], [], timeout)[0]:
            try:
                data = os.read(self.fd, 1 << 16)
            except OSError:
                self._show(len(self.output))
                return False
            self.output += data
            self._show_whole_frames()
            timeout = 0
        return True

    def watch(self, seconds):
        """Reads for that long, and returns the bytes that came."""
        start, deadline = len(self.output), time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and self.read(left):
            pass
        return bytes(self.output[start:])

    def press(self, *keys):
        self.send(*keys)

    def send(self, *keys):
        os.write(self.fd, "".join(keys).encode())

    def click(self, column, line, button=0):
        self.send(*(f"\x1b[<{button};{column + 1};{line + 1}{edge}" for edge in "Mm"))

    @property
    def lines(self):
        if self._lines is None:
            rows = (self.screen.buffer[y] for y in range(self.screen.lines))
            columns = range(self.screen.columns)
            self._lines = ["".join([row[x].data for x in columns]).rstrip() for row in rows]
        return list(self._lines)

    @property
    def text(self):
        return "\n".join(self.lines)

    def wait_until(self, condition, what, timeout=TIMEOUT):
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            assert time.monotonic() < deadline, f"gave up waiting for {what}:\n{self.text}"
            assert self.read(0.05) or condition(), f"it ended before {what}:\n{self.text}"
        return result

    def wait_for(self, pattern, timeout=TIMEOUT):
        """The match of a regular expression, in which ^ and $ are the ends of a line."""
        return self.wait_until(lambda: re.search(pattern, self.text, re.M), repr(pattern), timeout)

    def wait_gone(self, pattern, timeout=TIMEOUT):
        self.wait_until(lambda: not re.search(pattern, self.text, re.M), f"no {pattern!r}", timeout)

    def wait_exit(self, timeout=TIMEOUT):
        """The exit status, after all output has been read."""
        self.exit_awaited = True
        deadline = time.monotonic() + timeout
        while self.process.poll() is None and self.read(0.05):
            assert time.monotonic() < deadline, f"it did not exit:\n{self.text}"
        self.read(0)
        return self.process.wait(timeout)
