/*
 * A counter group: a plan's counters, opened on a CPU, a cgroup or a task. It is made of one or
 * more kernel groups, each of which is scheduled and read as a unit.
 */
#pragma once

#include "sources/instruments/counters/plan.h"

#define DESCRIPTOR_TOPIC "counter descriptors"
/* The end of each notice about descriptors. Its %zu takes descriptor_limit(). */
#define DESCRIPTOR_ADVICE "the descriptor limit (RLIMIT_NOFILE) is %zu; raise it with ulimit -n"

enum counter_scope {
	COUNT_ON_CPU,
	COUNT_ON_UNCORE, /* the socket or die that the CPU stands for */
	COUNT_ON_CGROUP,
	COUNT_ON_TASK_TREE, /* a thread, and all that it starts from now on */
	COUNT_ON_THREAD,
};

struct counter_target {
	enum counter_scope kind;
	int id;	 /* a tid, or a cgroup's descriptor */
	int cpu; /* for tasks, it may be ANY_CPU */
	bool from_exec;
	bool only_threads;   /* of a tree: no new process inherits */
	size_t column_limit; /* if not 0, later columns are left out */
};

enum group_state {
	GROUP_COUNTING,
	GROUP_IDLE, /* its task or cgroup has not run here */
	GROUP_DEAD, /* its CPU has been offline, which ends counters for good */
};

struct counter {
	const struct counter_spec *spec;
	int fd;		     /* -1 if it would not open here */
	uint32_t group_size; /* of a leader, whose members follow it; else 0 */
	bool evicted;	     /* it is pinned, and has lost its place on the PMU */
	struct counter_delta total, delta;
	uint64_t lead; /* how far its running time is ahead of the clock's */
};

struct counter_group {
	enum counter_scope kind;
	int cpu;
	size_t count; /* of counters, and so of descriptors at most */
	struct counter counters[];
};

/* A group on each CPU: for everything, for a cgroup, or for the uncore. */
struct cpu_groups {
	struct plan *plan;
	struct counter_target target;	    /* its CPU varies */
	ARRAY(struct counter_group *) open; /* by CPU number; NULL where there is none */
};

bool counter_applies(const struct counter_target *target, const struct counter_spec *spec);
size_t descriptors_needed(const struct counter_target *target, const struct plan *plan);
/* Their sum, with the target on each of these CPUs. */
size_t descriptors_needed_on(struct counter_target target, const struct plan *plan,
			     const struct cpuset *cpus);

/*
 * Notes successes and failures in the plan, and takes its descriptors off *spare, if that is given.
 * NULL if nothing opened.
 */
struct counter_group *counter_group_open(struct plan *plan, const struct counter_target *target,
					 size_t *spare);
void counter_group_close(struct counter_group *group);
/* -1 if it does not count that column. */
int counter_group_fd(const struct counter_group *group, size_t column);

/* Adds to the row, if any, what it has counted since the last call. A dead group adds nothing. */
enum group_state counter_group_read(struct counter_group *group, struct count *row);
/* The same without asking the kernel, for a task that is known not to have run. */
void counter_group_read_idle(const struct counter_group *group, struct count *row);

/* Leaves out the last events, with a notice, if there are too few descriptors for all. */
void cpu_groups_init(struct cpu_groups *groups, struct plan *plan,
		     const struct counter_target *target, const struct cpuset *cpus);
void cpu_groups_deinit(struct cpu_groups *groups);
/* Does nothing for groups that were never initialised. */
void cpu_groups_reopen(struct cpu_groups *groups, int cpu);
/* NULL if there is none. */
struct counter_group *cpu_groups_find(const struct cpu_groups *groups, int cpu);
