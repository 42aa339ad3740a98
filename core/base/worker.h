/*
 * Pools of worker threads, for calls that can block for ever: on a file system that does not
 * answer, or on another process's lock. A pool runs one job at a time, and starts another thread
 * only when that job blocks. An unused pool has no thread.
 *
 * A job is stalled while its thread sleeps in the kernel and uses no CPU time. So a job that is
 * long, starved, or served slowly is not stalled.
 */
#pragma once

#include "core/base/array.h"
#include "core/base/clock.h"
#include "core/base/thread.h"

/* A job that has stalled for this long is stuck. */
#define STUCK_TIME SECOND

struct job_ops;

struct job {
	const struct job_ops *ops;
	uint64_t resource; /* jobs on one resource run in turn, in the order of submission */
	uint64_t group;	   /* of resources that may hang together, as the files of a mount do */
	bool impatient;	   /* pool_call gives it up even if it is only served slowly */

	/* The pool's. */
	struct job *next;
	uint64_t serial;
	struct worker *worker; /* while it runs */
	bool awaited, abandoned, done;
};

struct job_ops {
	void (*run)(struct job *job, const _Atomic(bool) *cancelled);
	/* Takes the job back from the pool, whether it has run or not. */
	void (*finish)(struct job *job);
	/* Optional. What it waits for, to be freed; or NULL. On any thread, while it runs. */
	char *(*describe)(const struct job *job);
};

/* Set the first three fields, and leave the rest zeroed. Any thread may use it. */
struct pool {
	const char *name;     /* of its threads */
	unsigned group_limit; /* of threads for one group */
	uint64_t stuck_time;

	struct job *first, *last; /* those that have not started */
	uint64_t submitted;
	unsigned threads;
	bool refused; /* the system has refused a thread since a job last finished */
	_Atomic(bool) cancelled;
};

void pool_submit(struct pool *pool, struct job *job);
/*
 * Runs the job at once and waits for it. True if it has run; then it is the caller's again. If it
 * stalls, or would have to wait for one that has, the pool keeps it and errno is ETIMEDOUT.
 */
bool pool_call(struct pool *pool, struct job *job);
/* The calling job is about to wait for another process, so its pool need not wait for it. */
void pool_yield(void);
/* For how long a stall holds up the calling thread in pool_call. At first it is STUCK_TIME. */
void pool_set_patience(uint64_t patience);
/* Whether to stop waiting for a job that has been submitted. The caller must keep it from being
 * freed. */
bool pool_is_stuck_on(struct pool *pool, const struct job *job);
/* Waits until each job submitted so far is finished or stuck. */
void pool_settle(struct pool *pool);
void pool_settle_until(struct pool *pool, uint64_t deadline);
/* The same with no wait: a ticket stands for the jobs submitted so far. */
uint64_t pool_ticket(const struct pool *pool);
bool pool_has_settled(const struct pool *pool, uint64_t ticket);
/* How many of its threads are still in a call that was given up. */
unsigned pool_count_abandoned(const struct pool *pool);
/* Cancels the queued jobs, and ends the threads. False if one outlasts the timeout. */
bool pool_deinit(struct pool *pool, uint64_t timeout);

struct stuck_list {
	ARRAY(char *) all; /* each is to be freed */
};

/* Polls readable when pools_watch is due. -1 and errno on failure. */
int pools_fd(void);
/* Starts the jobs that wait behind blocked ones, and lists what the stuck ones wait for. */
void pools_watch(struct stuck_list *stuck);
/* The program is about to end, so a much shorter stall now counts as stuck. */
void pools_hurry(void);
/* False if some job outlasts the timeout. */
bool pools_await_idle(uint64_t timeout);
