#include "core/base/worker.h"

#include "core/base/clock.h"
#include "core/base/memory.h"

#include <err.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

struct thread_args {
	void *(*body)(void *context);
	void *context;
	char signal_stack[1 << 16]; /* for a signal handler, after a stack overflow */
};

static void *thread_main(void *context)
{
	autofree struct thread_args *args = context;
	stack_t earlier;

	sigaltstack(
		&(stack_t){ .ss_sp = args->signal_stack, .ss_size = sizeof(args->signal_stack) },
		&earlier);

	void *const result = args->body(args->context);

	sigaltstack(&earlier, NULL);
	return result;
}

pthread_t thread_start(const char *name, void *(*body)(void *context), void *context)
{
	struct thread_args *args = mem_resize(NULL, 1, sizeof(*args));
	pthread_t thread;

	args->body = body;
	args->context = context;
	errno = pthread_create(&thread, NULL, thread_main, args);
	if (errno)
		err(EXIT_FAILURE, "cannot start a thread (see ulimit -u)");
	pthread_setname_np(thread, name);
	return thread;
}

bool thread_join(pthread_t thread, uint64_t timeout)
{
	const uint64_t deadline = clock_read(CLOCK_REALTIME) + timeout;
	const struct timespec until = { (time_t)(deadline / SECOND), (long)(deadline % SECOND) };

	return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

static void *work(void *context)
{
	struct worker *worker = context;

	/* SCHED_BATCH, so that waking for a job does not preempt the thread that submits them. */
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

bool worker_deinit(struct worker *worker, uint64_t timeout)
{
	static struct job stop;

	worker->cancelled = true;
	if (worker->started) {
		queue_push(&worker->jobs, &stop);
		if (!thread_join(worker->thread, timeout))
			return false;
	}
	queue_deinit(&worker->jobs);
	return true;
}
