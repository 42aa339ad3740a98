/*
 * populace PROCESSES THREADS WAKES: starts that many processes, each with that many threads, which
 * wake so many times a second, or never. Prints each pid, and then "ready".
 */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static long wakes;

static void *live(void *unused)
{
	while (wakes)
		usleep(1000000 / wakes);
	pause();
	return unused;
}

static void start_threads(long count)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	while (count--)
		if (pthread_create(&thread, &small, live, NULL))
			errx(1, "no more threads");
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	wakes = strtol(argv[3], NULL, 10);
	for (long left = strtol(argv[1], NULL, 10); left; left--) {
		const pid_t child = fork();

		if (child < 0)
			err(1, "fork");
		if (!child) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			start_threads(strtol(argv[2], NULL, 10) - 1);
			live(NULL);
			_exit(0);
		}
		printf("%d\n", child);
	}
	puts("ready");
	fflush(stdout);
	pause();
}
