/* What an uninterruptible sleep is for, by the kernel function in which it happens. */
#pragma once

#include <stdbool.h>

enum sleep_cause {
	SLEEP_UNKNOWN,
	SLEEP_STORAGE,
	SLEEP_OTHER,
	SLEEP_HARMLESS, /* the thread is frozen, or waits for the child of a vfork */
};

/* To be freed. NULL if the kernel does not say, or not to us. */
char *wchan_read(int pid, int tid);
/* The name may be NULL. */
enum sleep_cause wchan_cause(const char *name);
/* For when there is no wchan: whether a child of the thread seems to share its memory. */
bool thread_awaits_vfork(int pid, int tid, const char *status);
