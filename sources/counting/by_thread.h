/* The rows of the grouping by thread, and the two ways to count them. */
#pragma once

#include "sources/counting/counting.h"
#include "sources/counting/cpu_meters.h"

#define BY_THREAD_TOPIC "counters by thread"

struct by_thread {
	/* The first four are optional, and do what their namesakes in counting.h do. */
	void (*attach)(struct by_thread *self, const struct target_task *task);
	void (*note_birth)(struct by_thread *self, int pid, int tid);
	void (*note_name)(struct by_thread *self, int tid, const char *comm);
	void (*revive)(struct by_thread *self, int cpu);
	/* Adds the threads' rows to counts whose CPUs' rows are complete. */
	void (*read)(struct by_thread *self, struct counts *counts);
	void (*destroy)(struct by_thread *self);
};

struct by_thread_request {
	const struct counting_request *counting;
	struct plan *plan;
	const struct cpuset *cpus;	/* the target's, of those that are online */
	const struct cpu_meters *whole; /* meters of everything on those CPUs, if there are any */
};

/* For any target, through the BPF program on the scheduler's switch. */
struct by_thread *by_switch_open(const struct by_thread_request *request, struct error *error);
/* For a target by task, with a meter on each thread. It needs no more rights than the target. */
struct by_thread *by_descriptor_open(const struct by_thread_request *request);
