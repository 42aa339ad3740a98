/*
 * Perf events and BPF programs are timed by the host's clock, which a time namespace shifts for us.
 */
#pragma once

#include <stdint.h>

/* What to add to the kernel's CLOCK_MONOTONIC to get ours, in nanoseconds. */
int64_t kernel_clock_offset(void);
