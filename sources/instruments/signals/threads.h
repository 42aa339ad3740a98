/* What only a process's threads can tell: run delay, waits for storage, and being stuck. */
#pragma once

#include "sources/instruments/signals/readings.h"

/* What looks at a thread's state have found. Old looks count for less. */
struct disk_looks {
	float asleep, on_disk;
	unsigned fresh; /* looks since the share was set */
	bool has_share;
	double share;	   /* of its sleep that is for storage */
	double unassigned; /* sleep from before it had a share */
};

struct watched_thread {
	int tid;
	bool sampled;	/* since its last reading */
	bool busy;	/* it ran between its last two readings */
	bool unchecked; /* it has run since its state was last read */
	bool blocked;	/* it was then in uninterruptible sleep */
	bool was_reported_blocked;
	uint64_t read_at; /* 0 before its first reading */
	uint64_t runtime, delay, timeslices;
	double seconds, cpu_time, run_delay; /* since the last report */

	double switches; /* while it is blocked */
	uint64_t blocked_since, blocked_until;
	char *wchan;
	struct disk_looks disk;
};

/* Set the first two fields, and leave the rest zeroed. */
struct watched_threads {
	int pid;
	uint64_t new_since; /* threads that are not listed began after this; 0 if it is unknown */
	ARRAY(struct watched_thread) all; /* by tid */
	bool outdated;			  /* one of them has gone */
	size_t next,
		unvisited; /* threads that seem idle are read in turn, after the process has run */
	bool has_traffic;  /* the process has lately read from or written to storage */
	unsigned files_read;
};

struct watched_thread *threads_find(struct watched_threads *threads, int tid);
/* Has the thread's state read next time. The process need not have been read yet. */
void threads_suspect(struct watched_threads *threads, int tid);
/*
 * Adds run delay and disk wait to the process's row. It has that many threads, and has used that
 * CPU time since the last call.
 */
void threads_read(struct watched_threads *threads, size_t count, uint64_t cpu_time, uint64_t now,
		  struct signal_row *row);
/* Whether threads_read has work to do even if the process does not run. */
bool threads_are_unsettled(const struct watched_threads *threads);
bool threads_any_blocked(const struct watched_threads *threads);
/* The process has gone. */
void threads_forget_blocked(struct watched_threads *threads);
/* Adds the rows of busy threads, and unless they are excused those of blocked ones. */
void threads_report(struct watched_threads *threads, const struct signal_row *process, bool excused,
		    struct signal_table *table);
void threads_deinit(struct watched_threads *threads);

/* Whether looks at its state may find it waiting for storage. */
bool thread_may_wait_for_disk(const struct watched_threads *threads,
			      const struct watched_thread *thread);
/* If the machine has no task that waits for I/O, nothing needs reading. */
void thread_look_for_disk_wait(const struct watched_threads *threads, struct watched_thread *thread,
			       bool machine_waits);

/* ps's letter, from the text of /proc/PID/status; 0 if there is none. */
char status_state(const char *status);
