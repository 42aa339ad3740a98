/*
 * locks MODE [FILE]: four threads that queue for a lock (mutex, file, deadlock), or that use
 * futexes and do not (healthy). Either way, three more sleep on a condition for ever.
 */
#include "burn.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER, orders = PTHREAD_MUTEX_INITIALIZER,
		       pool = PTHREAD_MUTEX_INITIALIZER, turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ordered = PTHREAD_COND_INITIALIZER, never = PTHREAD_COND_INITIALIZER;
static const char *path;
static volatile int calls; /* counted after each call, so that none is a tail call */

KEPT static void open_ledger(void)
{
	pthread_mutex_lock(&ledger);
	calls++;
}

KEPT static void close_ledger(void)
{
	pthread_mutex_unlock(&ledger);
	calls++;
}

KEPT static void *post_entries(void *unused)
{
	for (;; usleep(200)) {
		open_ledger();
		usleep(5000);
		close_ledger();
	}
	return unused;
}

KEPT static void *share_file(void *unused)
{
	for (const int fd = open(path, O_RDONLY);; usleep(200)) {
		flock(fd, LOCK_EX);
		usleep(5000);
		flock(fd, LOCK_UN);
	}
	return unused;
}

KEPT static void *await_work(void *unused)
{
	pthread_mutex_lock(&pool);
	for (;;)
		pthread_cond_wait(&never, &pool);
	return unused;
}

KEPT static void *consume(void *unused)
{
	pthread_mutex_lock(&orders);
	for (;;)
		pthread_cond_wait(&ordered, &orders);
	return unused;
}

KEPT static void *produce(void *unused)
{
	for (;; usleep(5000))
		pthread_cond_signal(&ordered);
	return unused;
}

/* The first waits for work with the lock held, as a pool that shares one channel does. */
KEPT static void *take_turns(void *unused)
{
	pthread_mutex_lock(&turn);
	pthread_mutex_lock(&pool);
	for (;;)
		pthread_cond_wait(&never, &pool);
	return unused;
}

static pthread_t start(void *(*run)(void *), const char *name, int count)
{
	pthread_t thread;

	do {
		pthread_create(&thread, NULL, run, NULL);
		pthread_setname_np(thread, name);
	} while (--count);
	return thread;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "mutex";

	path = argv[argc - 1];
	if (strcmp(mode, "deadlock") == 0)
		open_ledger();
	if (strcmp(mode, "healthy") == 0) {
		start(consume, "consumer", 4);
		start(produce, "producer", 1);
		start(take_turns, "follower", 4);
	} else {
		start(strcmp(mode, "file") == 0 ? share_file : post_entries, "clerk", 4);
	}
	return pthread_join(start(await_work, "spare", 3), NULL);
}
