/* A thread that runs jobs in turn. It starts with its first job, so an unused one costs nothing. */
#pragma once

#include "core/base/queue.h"

struct job {
	/* It owns the job from then on. A cancelled job skips its work and only cleans up. */
	void (*run)(struct job *job, const _Atomic(bool) *cancelled);
};

struct worker {
	const char *name;
	struct queue jobs;
	pthread_t thread;
	_Atomic(bool) started, cancelled;
};

void worker_init(struct worker *worker, const char *name);
/* From any thread. */
void worker_submit(struct worker *worker, struct job *job);
/* Cancels the queued jobs. False if the running one outlasts the timeout, in nanoseconds. */
bool worker_deinit(struct worker *worker, uint64_t timeout);

/* Starts a named thread. On failure it exits with a message. */
pthread_t thread_start(const char *name, void *(*body)(void *context), void *context);
/* False if the thread outlasts the timeout, in nanoseconds. */
bool thread_join(pthread_t thread, uint64_t timeout);
