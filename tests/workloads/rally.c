/*
 * rally [ROUNDS]: two processes on one CPU pass a byte to and fro through pipes, which is two
 * context switches a round. The parent plays from twenty functions in turn, all at one depth.
 * It prints the nanoseconds that a round took.
 */
#include "burn.h"

#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int there[2], back[2];

KEPT int play(long round)
{
	volatile long local = round;
	char ball = 0;

	return write(there[1], &ball, 1) == 1 && read(back[0], &ball, 1) == 1 && local == round;
}

#define NAME(n) stroke_##n,
#define FIVE(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4)
#define TWENTY(f) FIVE(f, a) FIVE(f, b) FIVE(f, c) FIVE(f, d)
#define STROKE(n)                                                                                  \
	KEPT int stroke_##n(long round)                                                            \
	{                                                                                          \
		return !play(round);                                                               \
	}

TWENTY(STROKE)

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

KEPT void answer(void)
{
	char ball;

	prctl(PR_SET_NAME, "partner");
	close(there[1]);
	while (read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1)
		;
	_exit(0);
}

int main(int argc, char **argv)
{
	static int (*const strokes[])(long) = { TWENTY(NAME) };
	const long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : INT64_MAX;
	cpu_set_t here = { 0 };

	CPU_SET(sched_getcpu(), &here);
	if (sched_setaffinity(0, sizeof(here), &here) || pipe(there) || pipe(back))
		return 1;
	if (fork() == 0)
		answer();
	const double start = now();

	for (long round = 0; round < rounds; round++)
		if (strokes[round % 20](round))
			return 1;
	fprintf(stderr, "%.0f ns a round\n", (now() - start) / (double)rounds);
	close(there[1]);
	return wait(NULL) < 0;
}
