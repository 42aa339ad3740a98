/*
 * The counter groups of a target that is by task. Each attached thread is the root of a tree, with
 * a group on each CPU. Its descendants inherit the groups, so their counts outlive them.
 */
#pragma once

#include "core/base/idmap.h"
#include "sources/instruments/counters/group.h"

/* What the descriptors allow. */
enum task_detail {
	TASKS_BY_CPU,
	TASKS_IN_TOTAL,
	TASKS_UNCOUNTED,
};

struct task_tree {
	struct counter_group *clock; /* for all CPUs: if it is idle, so is the rest; or NULL */
	ARRAY(struct counter_group *) groups;
};

/* Set the first four fields, and zero the rest. */
struct task_groups {
	struct plan *plan;
	bool all_cpus, no_inherit;
	struct cpuset cpus;
	enum task_detail detail;
	size_t spare; /* descriptors */
	ARRAY(struct task_tree) trees;
	struct idmap living;  /* from tid to pid, for all trees; some may have exited */
	size_t last_living;   /* their number after the last sweep */
	bool needs_reopening; /* at the next reading */
};

void task_groups_deinit(struct task_groups *groups);
void task_groups_attach(struct task_groups *groups, const struct task_list *tasks);
void task_groups_note_fork(struct task_groups *groups, int pid, int tid);
/* A task's counters survive a CPU going offline, so only a new CPU matters. */
void task_groups_add_cpu(struct task_groups *groups, int cpu);
void task_groups_read(struct task_groups *groups, struct counts *counts);
