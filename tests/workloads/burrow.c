/*
 * burrow BYTES CALLS THREADS SLEEPS: says "ready" and waits for a line. Then each thread sleeps
 * that often under a frame of that size and that many calls, whose path differs for each sleep. At
 * the end it says "done", and waits for another line.
 */
#include "burn.h"

#include <pthread.h>
#include <stdio.h>

static long bytes, calls, sleeps;

static int dig(unsigned path, long left);

KEPT int dig_aside(unsigned path, long left)
{
	return dig(path, left) ^ 1;
}

KEPT static int dig(unsigned path, long left)
{
	if (!left)
		return nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
	return (path & 1 ? dig_aside : dig)(path >> 1, left - 1) ^ 2;
}

KEPT void *entrance(void *unused)
{
	char room[bytes + 1];

	for (long round = 0; round < sleeps; round++) {
		dig(round, calls);
		__asm__ volatile("" : : "r"(room) : "memory");
	}
	return unused;
}

int main(int argc, char **argv)
{
	if (argc != 5)
		return EXIT_FAILURE;
	bytes = strtol(argv[1], NULL, 10);
	calls = strtol(argv[2], NULL, 10);
	sleeps = strtol(argv[4], NULL, 10);

	const long count = strtol(argv[3], NULL, 10);
	pthread_t threads[count];

	puts("ready");
	fflush(stdout);
	getchar();
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, entrance, NULL))
			return EXIT_FAILURE;
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	puts("done");
	fflush(stdout);
	getchar();
	return 0;
}
