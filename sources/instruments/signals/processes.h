/*
 * Decides which processes are read, and when. Samples and forks show most of those that run, and a
 * slow round of their CPU clocks shows the rest. One that does not run costs no file.
 */
#pragma once

#include "sources/instruments/instrument.h"
#include "sources/instruments/signals/cgroups.h"
#include "sources/instruments/signals/process.h"

struct watched_process {
	int pid;
	bool in_target;
	bool active;  /* it is in the list of those that may get a row */
	bool seen;    /* it has a sample or a wait in this interval */
	bool sampled; /* it has had a sample since its last reading */
	bool is_new;  /* it began during the run */
	bool gone;
	bool has_row;
	bool notable; /* it ran or waited much, as of its last reading */
	uint64_t shown_until;
	double resident;		 /* bytes, when they were last read */
	uint64_t cpu_time, checked_at;	 /* its CPU clock, and when that was last read */
	uint64_t old_cpu_time, since;	 /* the same, before the run that has not been read yet */
	uint64_t looked_at_cpu_time;	 /* its clock when it was last found not to be blocked */
	uint64_t due;			 /* for its next reading, if it runs */
	struct process_signals *signals; /* NULL before its first reading */
};

struct process_list {
	ARRAY(struct watched_process *) all;
};

struct watched_processes {
	const struct instrument_context *context;
	struct cgroup_signals *cgroups;
	struct process_reader reader;
	struct read_budget budget;
	bool is_small;	 /* the target is read whole, however little it runs */
	bool everything; /* the target is the whole machine */

	struct idmap by_pid;
	struct process_list active;
	uint64_t start_time, interval_start;
	uint64_t next_listing;
	bool missed_forks, knows_neighbours;
	uint64_t neighbours_until; /* processes outside the target are read until then */
	double clocks_owed;
	uint64_t last_tick;
	size_t next_clock, next_look;
};

void processes_init(struct watched_processes *processes, const struct instrument_context *context,
		    struct cgroup_signals *cgroups, uint64_t now);
void processes_deinit(struct watched_processes *processes);
void processes_observe(struct watched_processes *processes, const struct record *record);
/* Reads those that are due, so that each that runs is read about once a second. */
void processes_tick(struct watched_processes *processes, uint64_t now);
/* Makes every pause between readings so many times as long. */
void processes_set_slowness(struct watched_processes *processes, unsigned slowness, uint64_t now);
/* The thread was found in uninterruptible sleep. */
void processes_suspect(struct watched_processes *processes, int pid, int tid, uint64_t now);
/* Looks at the state of the threads that are likely to. If there are any, it asks the function. */
void processes_look_for_disk_waits(struct watched_processes *processes,
				   bool (*machine_waits)(void *context), void *context);
void processes_report(struct watched_processes *processes, const struct signal_row *machine,
		      uint64_t now, struct signal_table *table);

/* For this folder alone. */

static inline bool process_has_run(const struct watched_process *process)
{
	return process->cpu_time != process->old_cpu_time;
}

void processes_activate(struct watched_processes *processes, struct watched_process *process);
void processes_add_rows(struct watched_processes *processes, uint64_t now,
			struct signal_table *table);
