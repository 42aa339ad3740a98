/*
 * crowd threads|mappings|forks COUNT: makes that many, says "ready" and waits for a line. Then it
 * spends half a second in at_work; or, for forks, each child a millisecond.
 */
#include "burn.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

KEPT void at_work(double seconds)
{
	for (const double end = cpu_seconds() + seconds; cpu_seconds() < end;)
		burn(100000);
}

static void *rest(void *unused)
{
	pause();
	return unused;
}

static void make_threads(long count)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 * 1024);
	while (count--)
		if (pthread_create(&thread, &small, rest, NULL) != 0)
			abort();
}

/* Neighbours differ, or the kernel would join them. */
static void make_mappings(long count)
{
	while (count--)
		if (mmap(NULL, 4096, PROT_EXEC | PROT_READ | (count % 2 ? PROT_WRITE : 0),
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
			abort();
}

static void run_children(long count)
{
	while (count--) {
		if (fork() == 0) {
			at_work(0.001);
			_exit(0);
		}
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return EXIT_FAILURE;

	const long count = strtol(argv[2], NULL, 10);

	if (strcmp(argv[1], "threads") == 0)
		make_threads(count);
	if (strcmp(argv[1], "mappings") == 0)
		make_mappings(count);
	puts("ready");
	fflush(stdout);
	getchar();
	if (strcmp(argv[1], "forks") == 0)
		run_children(count);
	else
		at_work(0.5);
	return 0;
}
