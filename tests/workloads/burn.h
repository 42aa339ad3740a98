/* Spends CPU time in the calling function itself, so that a workload's true profile is known. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <time.h>

/* Keeps a function whole, under its own name. */
#ifdef __clang__
#define KEPT __attribute__((noinline, used))
#else
#define KEPT __attribute__((noipa))
#endif

static inline __attribute__((always_inline)) void burn(uint64_t rounds)
{
	uint64_t value = rounds;

	/* Each round waits for a multiplication, so its cost does not depend on code alignment. */
	for (uint64_t i = 0; i < rounds; i++) {
		value = value * value + i;
		__asm__ volatile("" : "+r"(value));
	}
}

static inline double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The first argument: seconds of CPU time to run for. Without one, until killed. */
static inline double seconds_to_run(int argc, char **argv)
{
	return argc > 1 ? strtod(argv[1], NULL) : 1e9;
}
