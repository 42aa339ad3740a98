/*
 * gaps SECONDS [KILOBYTES]: reads the clock in a tight loop, under a frame of that size. It prints
 * the percentage of the time that was taken from it by interrupts and other tasks, and then the
 * median of the gaps that a sample could have made, in microseconds. Unlike a timed loop's, these
 * do not vary with clock speed.
 */
#include "burn.h"

#include <stdio.h>
#include <string.h>

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	enum {
		TENTHS = 10000 /* of a microsecond */
	};
	static unsigned counts[TENTHS];
	char frame[1 + 1024 * (argc > 2 ? strtol(argv[2], NULL, 10) : 0)];

	memset(frame, 1, sizeof(frame));

	const double shortest_gap = 500e-9, shortest_sample = 3e-6;
	const double seconds = seconds_to_run(argc, argv), start = now();
	double lost = 0;
	unsigned samples = 0, median = 0;

	for (double last = start, time; (time = now()) < start + seconds; last = time) {
		const double gap = time - last;

		lost += gap > shortest_gap ? gap : 0;
		if (gap > shortest_sample && gap * 1e7 < TENTHS) {
			counts[(int)(gap * 1e7)]++;
			samples++;
		}
	}
	for (unsigned below = 0; (below += counts[median]) < samples / 2;)
		median++;
	__asm__ volatile("" : : "r"(frame) : "memory");
	printf("%f %.1f\n", 100 * lost / seconds, median / 10.0);
	return 0;
}
