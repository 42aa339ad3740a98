/*
 * The user and system time of a set of tasks, from /proc. Perf events cannot tell the two apart.
 * A child that lives and dies between two readings shows in the account of the parent that waits.
 */
#pragma once

#include "core/base/idmap.h"
#include "core/pmu/counts/times.h"
#include "sources/perf/target.h"
#include "sources/procfs/process.h"

/* A zeroed one is empty. */
struct task_cputime {
	struct idmap entries;	 /* by pid, or by tid where only part of a process is watched */
	struct mode_times prior; /* what the tasks had used before they were added */
};

static inline struct mode_times stat_times(const struct process_stat *stat)
{
	return (struct mode_times){ stat->user_ticks * TICK, stat->system_ticks * TICK,
				    stat->guest_ticks * TICK };
}

void task_cputime_add_existing(struct task_cputime *cputime, const struct task_list *tasks);
void task_cputime_add_forked(struct task_cputime *cputime, int pid, int tid);
/* What the tasks have used since the last call. */
struct mode_times task_cputime_read(struct task_cputime *cputime);
void task_cputime_deinit(struct task_cputime *cputime);
