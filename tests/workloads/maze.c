/*
 * maze [SLEEPS]: never sleeps twice on one stack. Each sleep lies under 24 calls, chosen at random
 * between two functions with frames of one size.
 */
#include "burn.h"

#include <sys/prctl.h>

enum {
	TURNS = 24
};

static int turn(unsigned path, int left);

KEPT int go_left(unsigned path, int left)
{
	return turn(path, left) ^ 1;
}

KEPT int go_right(unsigned path, int left)
{
	return turn(path, left) ^ 2;
}

KEPT static int turn(unsigned path, int left)
{
	if (!left)
		return nanosleep(&(struct timespec){ .tv_nsec = 50000 }, NULL);
	return (path & 1 ? go_left : go_right)(path >> 1, left - 1);
}

int main(int argc, char **argv)
{
	prctl(PR_SET_TIMERSLACK, 1);
	for (unsigned round = 0; argc < 2 || round < strtoul(argv[1], NULL, 10); round++)
		turn(round * 2654435761U, TURNS);
	return 0;
}
