/* The rows of the grouping by thread, and the two ways to count them. */
#pragma once

#include "sources/instruments/counters/group.h"
#include "sources/instruments/instrument.h"

#define BY_THREAD_TOPIC "counters by thread"

struct by_thread {
	const struct instrument_context *context;
	/* These do what their namesakes in instrument.h do. The last two are optional. */
	void (*attach)(struct by_thread *self, const struct target_task *task,
		       enum thread_origin origin);
	void (*rename)(struct by_thread *self, int tid, const char *comm);
	void (*reopen_cpu)(struct by_thread *self, int cpu);
	/* Adds the threads' rows to counts whose CPUs' rows are complete. */
	void (*read)(struct by_thread *self, struct counts *counts);
	void (*destroy)(struct by_thread *self);
};

/*
 * For any target, through a BPF program on sched_switch. It needs counters of everything on the
 * target's CPUs, and opens its own if whole_cpus is NULL.
 */
struct by_thread *by_switch_open(const struct instrument_context *context, struct plan *plan,
				 const struct task_list *tasks, const struct cpu_groups *whole_cpus,
				 struct error *error);
/* For a target by task, with a group on each thread. It needs no more rights than the target. */
struct by_thread *by_descriptor_open(const struct instrument_context *context, struct plan *plan,
				     const struct task_list *tasks);
