/*
 * mmap_holders FOLDER FLAG COUNT: that many processes, each of which maps a file of hung_mount's.
 * Once they all have, the flag is made. In each, one thread then waits for the file system with the
 * mmap lock held, and another waits to write-lock it. The main threads run on, in held_work.
 */
#include "burn.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_barrier_t *barrier;

/* Unlike a page fault, a read through /proc keeps the lock while it waits. */
static void *read_page(void *page)
{
	const int memory = open("/proc/self/mem", O_RDONLY);
	char byte;

	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
	return pread(memory, &byte, 1, (off_t)page) == 1 ? page : NULL;
}

static void *keep_locking(void *page)
{
	while (mprotect(page, 1, PROT_READ) == 0)
		usleep(200000);
	return NULL;
}

KEPT void held_work(void)
{
	burn(1000000);
}

static void hold(const char *folder, int index, int count)
{
	char path[4096];
	pthread_t thread;

	/* A page fault would wait for the lock too. */
	mlockall(MCL_CURRENT);
	snprintf(path, sizeof(path), "%s/prog%d", folder, index);

	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY), 0);

	if (page == MAP_FAILED)
		err(1, "%s", path);
	pthread_create(&thread, NULL, keep_locking, page);
	pthread_create(&thread, NULL, read_page, page);
	for (;;) {
		held_work();
		usleep(5000 * count);
	}
}

int main(int argc, char **argv)
{
	const int count = (int)strtol(argv[argc - 1], NULL, 10);
	pthread_barrierattr_t shared;

	barrier = mmap(NULL, sizeof(*barrier), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(barrier, &shared, count + 1);
	for (int i = 0; i < count; i++)
		if (fork() == 0)
			hold(argv[1], i, count);
	pthread_barrier_wait(barrier);
	close(open(argv[2], O_CREAT | O_WRONLY, 0600));
	pthread_barrier_wait(barrier);
	return 0;
}
