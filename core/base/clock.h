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

/* A coarse time, 67 ms a tick, that tells which code a reused address held. It lasts nine years. */
static inline uint32_t clock_tick(uint64_t time)
{
	return (uint32_t)(time >> 26);
}
