/*
 * hot_line, and a function for --gc-sections to drop. Counted from 0, its code reaches past all
 * that is kept, and has a new line every four bytes.
 */
#include "hot_line.c" // NOLINT(bugprone-suspicious-include)

#define TIMES_4(code) code code code code

static inline __attribute__((always_inline)) void dropped_step(void)
{
	__asm__ volatile(".skip 4");
	__asm__ volatile(".skip 4");
	__asm__ volatile(".skip 4");
}

static inline __attribute__((always_inline)) void dropped_steps(void)
{
	TIMES_4(TIMES_4(dropped_step();))
}

void dropped(void)
{
	TIMES_4(TIMES_4(TIMES_4(dropped_steps();)))
}
