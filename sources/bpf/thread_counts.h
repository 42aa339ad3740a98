/*
 * Counts by thread without a descriptor a thread: at each context switch, a BPF program charges
 * what that CPU's counters gained to the thread that leaves it.
 */
#pragma once

#include "core/base/error.h"
#include "sources/perf/target.h"

enum {
	THREAD_COUNTER_LIMIT = 32
};

struct thread_counts;

struct thread_counts_request {
	size_t counter_count;		 /* at most THREAD_COUNTER_LIMIT; 0 gives CPU time alone */
	const struct target *target;	 /* its tasks, CPUs and cgroup are applied in the kernel */
	const struct target_task *tasks; /* if the target is by task: all its threads, right now */
	size_t task_count;
};

/* Not scaled. With enabled 0, no CPU that the thread ran on had this counter. */
struct thread_counter {
	uint64_t value, enabled, running;
};

/* What one thread did in one cgroup. The pointers last for the visit. */
struct thread_charge {
	int pid, tid; /* in our pid namespace; both 0 for the sum of all tasks outside it */
	const char *comm;
	const char *cgroup;		 /* as /proc prints it; NULL if unknown */
	uint64_t cpu_time;		 /* nanoseconds, exact */
	uint64_t user_time, system_time; /* as the kernel accounts them: mostly whole ticks */
	const struct thread_counter *counters;
	bool incomplete; /* the counters lack a time slice, and cpu_time may lack a part of it */
};

struct charge_visitor {
	void (*visit)(struct charge_visitor *visitor, const struct thread_charge *charge);
};

/* The error says which right or kernel feature is missing. */
struct thread_counts *thread_counts_open(const struct thread_counts_request *request,
					 struct error *error);
void thread_counts_close(struct thread_counts *counts);
/*
 * Makes fd the source of a counter on one CPU, from now on; call it again when the CPU returns.
 * The event must be CPU-wide (pid -1, no cgroup, no inherit) whatever the target is. It may be in
 * a group, and the caller may read it too; its read_format must hold both times. The kernel holds
 * the event until the next call or until closing. False and errno on failure.
 */
bool thread_counts_set(struct thread_counts *counts, size_t counter, int cpu, int fd);
/* A thread that joined the target without descending from one of its tasks. */
void thread_counts_attach(struct thread_counts *counts, const struct target_task *task);
/*
 * Visits each thread that ran since the last call, also if it is still running or has exited, but
 * never the idle task. A tid comes twice if it changed cgroups or was reused. Returns the CPU time,
 * in nanoseconds, of the threads for which there was no room.
 */
uint64_t thread_counts_read(struct thread_counts *counts, struct charge_visitor *visitor);
