/*
 * The threads of a target by task: those named and their descendants, or those of a user or cgroup.
 * Sideband records keep the list current, and /proc makes up for what they miss.
 */
#pragma once

#include "core/base/idmap.h"
#include "core/model/record.h"
#include "sources/perf/target.h"
#include "sources/procfs/files.h"

/* The target as the user wrote it. */
struct thread_filter {
	struct id_list pids, tids; /* if there are none, every process of the uid and cgroup */
	int uid;		   /* or NO_ID */
	const char *cgroup;	   /* or NULL */
	bool no_inherit;	   /* leave out the processes that the named ones start */
};

static inline bool filter_names_tasks(const struct thread_filter *filter)
{
	return filter->pids.all.count || filter->tids.all.count;
}

/* How a thread entered the target, which decides what it has inherited. */
enum thread_origin {
	THREAD_FORKED,	 /* by a thread of the target: it has inherited all that thread had */
	THREAD_JOINED,	 /* it has inherited nothing */
	THREAD_DETACHED, /* the kernel closed its events at a setuid exec, which went unrecorded */
};

struct thread_listener {
	void (*added)(struct thread_listener *listener, const struct target_task *task,
		      enum thread_origin origin);
};

/* When threads were attached: a child that was forked before then has inherited nothing. */
struct attach_log {
	struct idmap times; /* by tid */
	uint64_t latest;
};

/* Call it just before attaching. */
void attach_log_note(struct attach_log *log, int tid);
bool attach_log_missed(const struct attach_log *log, const struct target_task *child);
/* Every fork up to that time has been seen. */
void attach_log_expire(struct attach_log *log, uint64_t time);

struct exited_leader {
	int pid;
	uint64_t time;
};

struct target_threads {
	const struct thread_filter *filter;
	const struct target *target;
	struct thread_listener *listener; /* set it before the first record */
	bool hears_all;			  /* the records are of every task */
	bool keeps_others; /* list named tasks whatever their user and cgroup, which BPF checks */
	bool polls;	   /* keep looking in /proc for tasks that enter the user or cgroup */
	uint64_t started;  /* samples before this are of a command that is still a copy of ptop */

	struct idmap named; /* the pids of -p, while they last */
	struct idmap pids_by_tid;
	struct idmap thread_counts; /* by pid */
	struct idmap exit_times;    /* by tid: samples trail a thread's exit record */
	ARRAY(struct exited_leader) exited_leaders;
	struct task_list candidates; /* found in /proc, and added a drain later */
	struct id_list dead;	     /* likewise, and removed a drain later */
	struct attach_log joined;
	struct idmap parents; /* of every process, read once for each scan */
	/* By pid: when its user and cgroup were read. The low bit says that they are the target's.
	 */
	struct idmap owners;
	bool must_scan, lost_sideband;
	uint64_t next_scan, last_update, last_exit;
	bool scanned; /* the last update was one of those that come twice a second at most */
};

/* Finds those that exist. Fails on a named pid or tid that does not. It borrows both. */
bool target_threads_init(struct target_threads *threads, const struct thread_filter *filter,
			 const struct target *target, struct error *error);
void target_threads_deinit(struct target_threads *threads);

bool target_threads_has_process(const struct target_threads *threads, int pid);
/* Whether the user gave its id, or that of its process. */
bool target_threads_is_named(const struct target_threads *threads, const struct target_task *task);
/* Whether a sample's thread is the target's, as well as records and /proc can tell. */
bool target_threads_claim(struct target_threads *threads, int pid, int tid);
/* Whether the target was named by id, and all of it had exited by the last update. */
bool target_threads_are_gone(const struct target_threads *threads);

/* Takes sideband records in order of time. */
void target_threads_apply(struct target_threads *threads, const struct record *record);
/* After each drain's records, which are all of those up to now. */
void target_threads_update(struct target_threads *threads, uint64_t now);
