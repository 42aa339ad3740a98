/*
 * The meters of a target that is a set of tasks. Each thread that existed when it was attached has
 * one on each CPU, which its descendants inherit, so their counts outlive them.
 */
#pragma once

#include "core/base/idmap.h"
#include "sources/counting/meter.h"

/* What the descriptors allow. */
enum task_detail {
	TASKS_BY_CPU,
	TASKS_IN_TOTAL,
	TASKS_UNCOUNTED,
};

struct family {
	struct meter *sentry; /* a clock for all CPUs, to spare reading the others; or NULL */
	ARRAY(struct meter *) meters;
};

struct task_meters {
	struct plan *plan;
	struct notices *notices;
	bool all_cpus;
	struct cpuset cpus;
	enum task_detail detail;
	size_t spare; /* descriptors */
	ARRAY(struct family) families;
	struct idmap living;  /* founders and descendants, from tid to pid; some may have gone */
	size_t last_living;   /* how many were left when the gone were last removed */
	bool needs_reopening; /* at the next reading */
};

void task_meters_init(struct task_meters *meters, struct plan *plan, const struct target *target,
		      const struct cpuset *cpus, struct notices *notices);
void task_meters_deinit(struct task_meters *meters);
void task_meters_attach(struct task_meters *meters, const struct target_task *tasks, size_t count);
void task_meters_note_birth(struct task_meters *meters, int pid, int tid);
/* A task's counters outlast a CPU's absence, so only one that is new matters. */
void task_meters_add_cpu(struct task_meters *meters, int cpu);
void task_meters_read(struct task_meters *meters, struct counts *counts);
