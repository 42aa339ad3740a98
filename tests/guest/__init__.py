"""Tests on real kernels under QEMU, and the harness that boots them."""
