"""Annotating the kernel, whose code is read from /proc/kcore."""

from guest.tmux import on_screen


def test_a_kernel_function_is_disassembled(x86):
    reader = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M"]
    flags = "-U", "-F", 99, "--symbols", "chacha_permute"
    with on_screen(x86, *flags, "--", *reader) as screen_after:
        screen_after("", " [kernel]")
        screen_after("a", "instruction", "rol ")
