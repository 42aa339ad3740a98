/* The threads of a target by task: those named, their descendants, and a user's new ones. */
#pragma once

#include "core/base/idmap.h"
#include "core/model/record.h"
#include "sources/perf/target.h"
#include "sources/procfs/files.h"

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
	THREAD_FORKED,	    /* by a thread of the target: it has inherited everything */
	THREAD_MISSED_FORK, /* likewise, but while the sampler was closed, so it lacks its events */
	THREAD_JOINED,	    /* it has inherited nothing */
	THREAD_DETACHED,    /* the kernel closed its events, as at the exec of a setuid program */
};

static inline bool origin_is_fork(enum thread_origin origin)
{
	return origin == THREAD_FORKED || origin == THREAD_MISSED_FORK;
}

struct thread_listener {
	void (*added)(struct thread_listener *listener, const struct target_task *task,
		      enum thread_origin origin);
};

struct exited_thread {
	int tid;
	uint64_t time; /* of a leader's recorded exit, by CLOCK_BOOTTIME; else 0 */
};

struct target_threads {
	struct thread_filter filter; /* borrowed */
	uint64_t since;		     /* when the first were listed, by CLOCK_BOOTTIME */
	struct idmap pids_by_tid;
	ARRAY(struct record) sideband;	    /* forks, execs and exits of this drain */
	ARRAY(struct exited_thread) exited; /* they stay one drain more, for their last samples */
	struct task_list candidates, missed_forks; /* found in /proc, and added a drain later */
	bool lost_sideband, seeks_missed_forks;
	uint64_t next_scan;
	unsigned scans;

	/* Of the last update. */
	unsigned exits;
	bool scanned; /* /proc, which it does twice a second at most */
};

/* Finds those that exist. Fails on a named pid or tid that does not. */
bool target_threads_init(struct target_threads *threads, const struct thread_filter *filter,
			 struct error *error);
void target_threads_deinit(struct target_threads *threads);

bool target_threads_has(const struct target_threads *threads, int tid);
/* Whether the target was named by id, and all of it has exited. */
bool target_threads_are_gone(const struct target_threads *threads);

/* After a gap in the sideband: the next updates look in /proc for the threads forked meanwhile. */
void target_threads_seek_missed_forks(struct target_threads *threads, bool seek);
/* Takes the sideband records of one drain, in any order. The next update acts on them. */
void target_threads_note(struct target_threads *threads, const struct record *record);
void target_threads_update(struct target_threads *threads, uint64_t now,
			   struct thread_listener *listener);
