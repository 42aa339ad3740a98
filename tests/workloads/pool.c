/*
 * pool threads|processes WORKERS MICROSECONDS [PAUSE]: the main thread spends that long in
 * main_work, has a worker spend as long in pool_work, and sleeps. With no WORKERS, each job gets a
 * new task. It sleeps for PAUSE microseconds, or else for about four jobs' time, at random.
 * It prints "ready" once its workers are there.
 */
#include "burn.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t *jobs;
static uint64_t rounds = 20000000;

KEPT void main_work(void)
{
	burn(rounds);
}

KEPT void pool_work(void)
{
	burn(rounds);
}

static void *work(void *once)
{
	if (once)
		pool_work();
	while (!once && sem_wait(jobs) == 0)
		pool_work();
	return NULL;
}

static void start_worker(bool thread, bool once)
{
	pthread_attr_t small;
	pthread_t worker;

	if (thread) {
		pthread_attr_init(&small);
		pthread_attr_setstacksize(&small, 256 * 1024);
		pthread_attr_setdetachstate(&small, PTHREAD_CREATE_DETACHED);
		pthread_create(&worker, &small, work, once ? &once : NULL);
		pthread_attr_destroy(&small);
	} else if (fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		work(once ? &once : NULL);
		_exit(0);
	}
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;

	const bool threads = strcmp(argv[1], "threads") == 0;
	const long workers = strtol(argv[2], NULL, 10), job = strtol(argv[3], NULL, 10);
	const long pause = argc > 4 ? strtol(argv[4], NULL, 10) : 0;
	const double start = cpu_seconds();

	burn(rounds);
	rounds = (uint64_t)((double)rounds * (double)job / 1e6 / (cpu_seconds() - start));
	jobs = mmap(NULL, sizeof(*jobs), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	sem_init(jobs, !threads, 0);
	signal(SIGCHLD, SIG_IGN);
	for (long i = 0; i < workers; i++)
		start_worker(threads, false);
	puts("ready");
	fflush(stdout);
	for (;;) {
		main_work();
		if (workers)
			sem_post(jobs);
		else
			start_worker(threads, true);
		usleep(pause ?: job + random() % (4 * job));
	}
}
