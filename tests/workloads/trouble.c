/*
 * Planted incidents, each of which names the process after itself and says "ready":
 *   trouble spin NAME THREADS     fills that many CPUs
 *   trouble serve NAME            works for a tenth of the time
 *   trouble reread NAME FILE      reads the file through a mapping, over and over
 *   trouble write NAME FILE sync  rewrites one block; without "sync", only in the page cache
 *   trouble eat NAME MEGABYTES    on a line of input, takes that much memory and keeps it
 */
#include "burn.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	PAGE = 4096
};

KEPT static void *render(void *unused)
{
	for (;;)
		burn(1000000);
	return unused;
}

static void spin(long threads)
{
	for (pthread_t thread; --threads > 0;)
		pthread_create(&thread, NULL, render, NULL);
	render(NULL);
}

KEPT static void serve(void)
{
	for (;; usleep(18000))
		for (const double end = cpu_seconds() + 0.002; cpu_seconds() < end;)
			burn(20000);
}

KEPT static void reread(const char *path)
{
	const int file = open(path, O_RDONLY);
	const off_t size = lseek(file, 0, SEEK_END);
	const volatile char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);

	if (bytes == MAP_FAILED)
		err(1, "%s", path);
	for (;; usleep(10000))
		for (off_t at = 0; at < size; at += PAGE)
			(void)bytes[at];
}

/* Each write is long and takes little CPU time, so that it outlasts the queues of a busy machine.
 */
KEPT static void commit(const char *path, int syncs)
{
	static char block[1024 * PAGE] __attribute__((aligned(PAGE)));
	const int file = open(path, O_WRONLY | O_CREAT | (syncs ? O_DIRECT : 0), 0600);

	while (pwrite(file, block, syncs ? sizeof(block) : PAGE, 0) > 0)
		if (syncs ? fsync(file) : usleep(2000))
			break;
	err(1, "%s", path);
}

static void eat(size_t bytes)
{
	if (getchar() == EOF)
		return;
	if (mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		 -1, 0) == MAP_FAILED)
		err(1, "mmap");
	pause();
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "see the comment in its source");

	const char *mode = argv[1], *argument = argc > 3 ? argv[3] : "1";

	prctl(PR_SET_NAME, argv[2]);
	puts("ready");
	fflush(stdout);
	if (strcmp(mode, "spin") == 0)
		spin(strtol(argument, NULL, 10));
	else if (strcmp(mode, "serve") == 0)
		serve();
	else if (strcmp(mode, "reread") == 0)
		reread(argument);
	else if (strcmp(mode, "write") == 0)
		commit(argument, argc > 4);
	else if (strcmp(mode, "eat") == 0)
		eat(strtoul(argument, NULL, 10) << 20);
	return 1;
}
