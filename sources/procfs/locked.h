/*
 * The files of /proc/PID that wait for a lock, which a stuck process can hold for ever. A worker
 * makes each call. If the lock stays held, the call fails with ETIMEDOUT, and so do all later ones
 * for that lock until it is released.
 */
#pragma once

#include "core/base/common.h"

enum proc_lock {
	PROC_MMAP_LOCK,	  /* maps, map_files, smaps, cmdline */
	PROC_EXEC_LOCK,	  /* stat, io, exe, root, fd */
	PROC_CGROUP_LOCK, /* cgroup; all processes share it */
	PROC_BATCH_LOCK,  /* any of them: see locked_batch.h */
};

/* As file_read. */
char *locked_read(int pid, enum proc_lock lock, const char *path_format, ...) PRINTF_LIKE(3, 4);
/* Where a link leads, to be freed; or NULL. */
char *locked_read_link(int pid, enum proc_lock lock, const char *path_format, ...)
	PRINTF_LIKE(3, 4);
/* An O_PATH descriptor, or -1. */
int locked_open(int pid, enum proc_lock lock, const char *path_format, ...) PRINTF_LIKE(3, 4);

struct job;

/* As pool_call, for any other job that takes the lock. If it fails, the job has been finished. */
bool locked_call(struct job *job, int pid, enum proc_lock lock);

/* Whether a thread of the process is in uninterruptible sleep. */
bool process_is_blocked(int pid);
/* "process 80 (nginx)", to be freed. */
char *process_describe(int pid);
