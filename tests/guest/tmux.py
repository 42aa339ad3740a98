"""ptop's screen in a guest."""

import contextlib

from guest.machine import quote
from support.conditions import need_program, wait_for


@contextlib.contextmanager
def on_screen(guest, *arguments, columns=100, lines=30):
    """Gives a function that sends tmux's keys, and returns the screen once it has all the texts."""
    need_program("tmux")
    # An emulated machine has real findings, which would come and go.
    command = *guest.profiler, *arguments
    tmux = f"tmux -L {next(guest.jobs)}"

    def screen_after(keys, *texts):
        def screen():
            text = guest.run(f"sleep 0.3; {tmux} capture-pane -p").stdout
            return all(wanted in text for wanted in texts) and text

        if keys:
            guest.run(f"{tmux} send-keys {keys}")
        return wait_for(screen, texts)

    guest.run(f"{tmux} new -d -x{columns} -y{lines} {quote(quote(*command))}")
    try:
        yield screen_after
    finally:
        guest.run(f"{tmux} kill-server", status=None)
