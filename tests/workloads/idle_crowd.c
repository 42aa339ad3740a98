/* idle_crowd THREADS: starts that many sleeping threads, prints a line, and spins until killed. */
#include "burn.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *rest(void *unused)
{
	pause();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	pthread_attr_setguardsize(&small, 0);
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
		if (pthread_create(&thread, &small, rest, NULL) != 0)
			return 1;
	puts("ready");
	fflush(stdout);
	for (;;)
		burn(1000000);
}
