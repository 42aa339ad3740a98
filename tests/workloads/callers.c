/*
 * callers [SECONDS]: all its time is in leaf, which has no frame. 70% comes straight from direct,
 * and 30% from sorting, by way of libc's qsort.
 */
#include "burn.h"

enum {
	TENTH = 1000000
};

static volatile int calls;

KEPT void leaf(uint64_t rounds)
{
#ifdef UNWIND_DIRECTIVES
	__asm__(UNWIND_DIRECTIVES);
#endif
	burn(rounds);
}

/* Each function counts after its call, so that none ends in a jump. */
KEPT void direct(void)
{
	leaf(7 * TENTH);
	calls++;
}

KEPT int compare(const void *a, const void *b)
{
	leaf(3 * TENTH);
	return *(const int *)a - *(const int *)b;
}

KEPT void sorting(void)
{
	int pair[] = { calls, 1 };

	qsort(pair, 2, sizeof(*pair), compare);
	calls += pair[0] < 0;
}

int main(int argc, char **argv)
{
	while (cpu_seconds() < seconds_to_run(argc, argv)) {
		direct();
		sorting();
	}
	return 0;
}
