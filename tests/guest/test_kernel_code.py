"""Annotating the kernel, whose code is read from /proc/kcore."""

from guest.machine import quote
from support.conditions import wait_for


def test_a_kernel_function_is_disassembled(x86):
    def screen_with(text):
        screen = x86.run("tmux -L code capture-pane -p").stdout
        return text in screen and screen

    reader = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M"]
    command = quote(x86.ptop, "-U", "-F", 99, "--symbols", "chacha_permute", "--", *reader)
    x86.run(quote("tmux", "-L", "code", "new", "-d", "-x", 100, "-y", 30, command))
    try:
        wait_for(lambda: screen_with(" [kernel]"), "a row")
        x86.run("tmux -L code send a")
        screen = wait_for(lambda: screen_with("instruction"), "the listing")
        assert wait_for(lambda: screen_with("rol "), "a rotation"), screen
    finally:
        x86.run("tmux -L code kill-server")
