/*
 * throng THREADS: when a line arrives, starts that many threads, a hundred at a time. Each sleeps
 * once and ends. Then it prints a line, and waits for the end of its input.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	AT_ONCE = 100
};

static void *doze(void *nothing)
{
	usleep(1000);
	return nothing;
}

int main(int argc, char **argv)
{
	pthread_t threads[AT_ONCE];

	if (argc < 2 || getchar() == EOF)
		return 1;
	for (long left = strtol(argv[1], NULL, 10); left > 0; left -= AT_ONCE) {
		for (int i = 0; i < AT_ONCE; i++)
			if (pthread_create(&threads[i], NULL, doze, NULL))
				return 1;
		for (int i = 0; i < AT_ONCE; i++)
			pthread_join(threads[i], NULL);
	}
	puts("done");
	fflush(stdout);
	return getchar() != EOF;
}
