/*
 * hot_line [SECONDS]: 70% of its time is on the line marked HOT, in work itself, and 30% on the
 * line marked WARM, which is inlined there. Each loop is one line, so that nothing skids off it.
 */
#include "burn.h"

#include <stdio.h>

// clang-format off
#define SPIN(value, rounds) for (uint64_t i = 0; i < (rounds); i++) { (value) = (value) * (value) + i; __asm__ volatile("" : "+r"(value)); }
// clang-format on

static inline __attribute__((always_inline)) uint64_t stir(uint64_t value)
{
	SPIN(value, 3000000) /* WARM */
	return value;
}

KEPT void report(uint64_t value)
{
	__asm__ volatile("" : : "r"(value));
}

KEPT int work(uint64_t value)
{
	SPIN(value, 7000000) /* HOT */
	/* A line with no code. */
	report(stir(value)); /* CALL */
	return fflush(stdout) + 1;
}

int main(int argc, char **argv)
{
	while (cpu_seconds() < seconds_to_run(argc, argv))
		work(argc);
	return 0;
}
