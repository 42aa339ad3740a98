#include "core/base/worker.h"

#include "core/base/clock.h"

#include <err.h>
#include <errno.h>
#include <sched.h>
#include <stdatomic.h>

pthread_t thread_start(const char *name, void *(*body)(void *context), void *context)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, body, context);
	if (errno)
		err(EXIT_FAILURE, "cannot start a thread (see ulimit -u)");
	pthread_setname_np(thread, name);
	return thread;
}

bool thread_join(pthread_t thread, uint64_t patience)
{
	const uint64_t deadline = clock_read(CLOCK_REALTIME) + patience;
	const struct timespec until = { (time_t)(deadline / SECOND), (long)(deadline % SECOND) };

	return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

static void *work(void *context)
{
	struct worker *worker = context;

	/* Or each job of a series would take the CPU from the thread that is handing them out. */
	if (sched_getscheduler(0) == SCHED_OTHER)
		sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){});
	for (;;) {
		struct job *job = queue_pop(&worker->jobs);

		if (!job)
			queue_wait(&worker->jobs);
		else if (job->run)
			job->run(job, &worker->cancelled);
		else
			return NULL;
	}
}

void worker_init(struct worker *worker, const char *name)
{
	*worker = (struct worker){ .name = name };
	queue_init(&worker->jobs);
}

void worker_submit(struct worker *worker, struct job *job)
{
	if (!atomic_exchange(&worker->started, true))
		worker->thread = thread_start(worker->name, work, worker);
	queue_push(&worker->jobs, job);
}

bool worker_deinit(struct worker *worker, uint64_t patience)
{
	static struct job stop;

	worker->cancelled = true;
	if (worker->started) {
		queue_push(&worker->jobs, &stop);
		if (!thread_join(worker->thread, patience))
			return false;
	}
	queue_deinit(&worker->jobs);
	return true;
}
