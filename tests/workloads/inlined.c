/*
 * inlined [SECONDS [nap]]: 50% of its time is in inner, which is inlined into outer and that into
 * run. 30% is in both, which is inlined into run and also called. 20% is in scaled, which gcc
 * compiles as a clone. With a second argument it also sleeps, in the inlined function nap.
 */
#include "burn.h"

#define INLINED static inline __attribute__((always_inline))

/* burn would be a frame of its own. */
#define SPIN(tenths)                                                                               \
	for (uint64_t i = 0, value = 3; i < (tenths)*UINT64_C(500000); i++) {                      \
		value = value * value + i;                                                         \
		__asm__ volatile("" : "+r"(value));                                                \
	}

INLINED void inner(void){
	SPIN(5) /* HOT */
}

INLINED void outer(void)
{
	inner(); /* CALLS_INNER */
}

INLINED void both(unsigned tenths)
{
	SPIN(tenths) /* TWICE */
}

static __attribute__((noinline)) void scaled(unsigned tenths){ SPIN(tenths) }

INLINED void nap(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 20000000 }, NULL);
}

static void (*volatile call_both)(unsigned) = both;

KEPT void run(int naps)
{
	outer(); /* CALLS_OUTER */
	both(2);
	call_both(1);
	scaled(2);
	if (naps)
		nap();
	__asm__ volatile("");
}

int main(int argc, char **argv)
{
	const double end = cpu_seconds() + seconds_to_run(argc, argv);

	while (cpu_seconds() < end)
		run(argc > 2);
	return 0;
}
