/* The signals of one process, kept from its first reading until it exits. */
#pragma once

#include "core/base/idmap.h"
#include "core/model/growth.h"
#include "core/topology/cpuset.h"
#include "sources/instruments/signals/hierarchies.h"
#include "sources/instruments/signals/threads.h"
#include "sources/procfs/locked_batch.h"

/* What the readings of all processes share. Set the first three fields, and zero the rest. */
struct process_reader {
	const struct cgroup_spec *target_cgroup;
	const struct cpuset *online;
	unsigned slowness; /* the pauses between readings are so many times the usual */
	struct locked_batch batch;
	struct idmap users; /* from a uid to its struct user_name */
};

struct process_signals {
	struct signal_row row; /* since the last report; its texts are set only by process_row */
	struct signal_reading last;
	unsigned readings;
	bool is_new; /* it began during the run, so it counts from zero */
	bool kernel_thread;
	bool is_read_seldom;
	bool with_cmdline;  /* the last reading asked for it */
	int64_t start_time; /* it may be before our clock began */
	uint64_t cpu_time, child_faults, cgroups_at, traffic_until;
	double disk_total; /* by delay accounting */
	char comm[16];
	char *cmdline, *allowed_cpus;
	struct membership membership;
	struct watched_threads threads;
	struct growth growth;
	double own_bytes; /* anonymous or in swap, as the growth last had them */
	uint64_t sized_at, churns_until;

	/* Between the two halves of a reading. */
	struct {
		char *status, *stat, *io, *cmdline, *cgroups;
	} texts;
};

/* The CPU time of all its threads, which needs no rights and takes no lock. False if it has gone.
 */
bool process_read_cpu_time(int pid, uint64_t *cpu_time);

/* It had used cpu_time at the time since, unless it is new. */
struct process_signals *process_signals_create(int pid, bool is_new, uint64_t cpu_time,
					       uint64_t since);
void process_signals_destroy(struct process_signals *process);
/* A reading has two halves, and the reader's batch runs between them. Returns the files to read. */
unsigned process_signals_prepare(struct process_signals *process, struct process_reader *reader,
				 bool ran, bool with_cmdline, uint64_t now);
/* False if it has gone, or is hidden from us. */
bool process_signals_finish(struct process_signals *process, struct process_reader *reader,
			    uint64_t *cpu_time);
/* It has not run since its last reading, up to that time. With counted, that goes in its row. */
void process_signals_skip(struct process_signals *process, uint64_t time, bool counted);
void process_signals_note_size(struct process_signals *process, uint64_t time, double own_bytes);
/* The texts are the process's and the reader's. */
struct signal_row process_signals_row(const struct process_signals *process,
				      const struct process_reader *reader, bool in_target);

void process_reader_deinit(struct process_reader *reader);
