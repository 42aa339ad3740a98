#include "core/base/worker.h"

#include "core/base/clock.h"
#include "core/base/memory.h"

#include <err.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

struct launch {
	void *(*body)(void *context);
	void *context;
	char spare_stack[1 << 16]; /* for a signal handler, after a stack overflow */
};

static void *run_launch(void *context)
{
	autofree struct launch *launch = context;
	stack_t earlier;

	sigaltstack(
		&(stack_t){ .ss_sp = launch->spare_stack, .ss_size = sizeof(launch->spare_stack) },
		&earlier);

	void *const result = launch->body(launch->context);

	sigaltstack(&earlier, NULL);
	return result;
}

pthread_t thread_start(const char *name, void *(*body)(void *context), void *context)
{
	struct launch *launch = mem_resize(NULL, 1, sizeof(*launch));
	pthread_t thread;

	launch->body = body;
	launch->context = context;
	errno = pthread_create(&thread, NULL, run_launch, launch);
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
