/*
 * naps [ROUNDS]: sleeps 70% of its time under nap_long and 30% under nap_short. Both reach the
 * kernel with the same instruction and stack pointer, over locals that never repeat.
 */
#include "burn.h"

enum {
	TENTH = 5000000
};

KEPT void nap(long nanoseconds, long round)
{
	volatile long local = round;

	nanosleep(&(struct timespec){ .tv_nsec = nanoseconds }, NULL);
	local++;
}

KEPT long nap_long(long round)
{
	nap(7 * TENTH, round);
	return 7;
}

KEPT long nap_short(long round)
{
	nap(3 * TENTH, round);
	return 3;
}

int main(int argc, char **argv)
{
	for (long round = 0; argc < 2 || round < strtol(argv[1], NULL, 10); round++) {
		nap_long(round);
		nap_short(round);
	}
	return 0;
}
