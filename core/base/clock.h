/* Times are nanoseconds. Live records carry CLOCK_MONOTONIC. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

static inline double clock_seconds(uint64_t time)
{
	return (double)time / (double)SECOND;
}

/*
 * A coarse timestamp, 67 ms a tick, for telling apart code at a reused address. It wraps after nine
 * years.
 */
static inline uint32_t clock_tick(uint64_t time)
{
	return (uint32_t)(time >> 26);
}

/* Unix time, in which files are dated. */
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
