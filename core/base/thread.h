/* Starting threads, and finding out what they are doing. */
#pragma once

#include "core/base/common.h"

#include <pthread.h>

/* Starts a named thread. False and errno on failure. */
bool thread_try_start(pthread_t *thread, const char *name, void *(*body)(void *context),
		      void *context);
/* On failure it exits with a message. */
pthread_t thread_start(const char *name, void *(*body)(void *context), void *context);
/* False if the thread outlasts the timeout, in nanoseconds. */
bool thread_join(pthread_t thread, uint64_t timeout);

enum thread_state {
	THREAD_RUNNABLE,
	THREAD_IN_FUTEX, /* it waits for another thread of its process */
	THREAD_ASLEEP,	 /* in any other wait, or else /proc does not say */
};

struct thread_ids {
	int tid;
	int child; /* during thread_call_in_child; the kernel sets it */
};

/* They last as long as the calling thread. */
const struct thread_ids *thread_own_ids(void);
/* Of any thread of this process, or of the child that it waits for. */
enum thread_state thread_state(const struct thread_ids *ids);

/*
 * Calls the function in a child process that shares this one's memory and descriptors, and returns
 * its result and errno. A wait that not even SIGKILL ends then does not keep this process from
 * exiting. The function must not start threads. False if there can be no child, as in a child.
 */
bool thread_call_in_child(int (*function)(void *context), void *context, int *result);
/* The same; but if there can be no child, it calls the function itself. */
int thread_call_detachable(int (*function)(void *context), void *context);
/*
 * Calls the function, which should exec, in such a child, and waits only until it has. Returns the
 * child's pid, to be reaped with __WALL; or -1 and errno.
 */
int thread_spawn(int (*function)(void *context), void *context);
