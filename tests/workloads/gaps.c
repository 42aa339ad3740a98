/*
 * gaps SECONDS: reads the clock in a tight loop, and prints the percentage of the time that was
 * taken from it by interrupts and other tasks. Unlike a timed loop, that does not vary with clock
 * speed.
 */
#include "burn.h"

#include <stdio.h>

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	const double shortest_gap = 500e-9, seconds = seconds_to_run(argc, argv), start = now();
	double lost = 0;

	for (double last = start, time; (time = now()) < start + seconds; last = time)
		if (time - last > shortest_gap)
			lost += time - last;
	printf("%f\n", 100 * lost / seconds);
	return 0;
}
