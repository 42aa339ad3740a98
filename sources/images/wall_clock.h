/* Files are dated in Unix time, and records by the monotonic clock. */
#pragma once

#include "core/base/clock.h"

static inline uint64_t wall_now(void)
{
	return clock_read(CLOCK_REALTIME);
}

static inline uint64_t wall_time_of(uint64_t monotonic)
{
	const uint64_t since = clock_now() - monotonic;

	return wall_now() - since;
}

static inline uint64_t wall_boot_time(void)
{
	return wall_now() - clock_read(CLOCK_BOOTTIME);
}

/* 0 for a time before the clock began, and now for one that is still to come. */
static inline uint64_t monotonic_time_of(uint64_t wall)
{
	const uint64_t now = clock_now(), wall_clock = wall_now();
	const uint64_t since = wall < wall_clock ? wall_clock - wall : 0;

	return since < now ? now - since : 0;
}
