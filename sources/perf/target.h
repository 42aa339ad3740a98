/* What is being watched. The parts combine: each narrows the others. */
#pragma once

#include "core/base/array.h"
#include "core/topology/cpuset.h"

struct target {
	bool by_task;	    /* only the tasks that are attached, and those that they start */
	bool user_only;	    /* our rights do not reach into the kernel */
	bool perf_refused;  /* nor to perf events at all: /proc is all there is */
	bool all_cpus;	    /* also those that come online later */
	struct cpuset cpus; /* if not all */
	const char *cgroup; /* a path from the hierarchy's root, as /proc prints it; or NULL */
	int cgroup_fd;	    /* for PERF_FLAG_PID_CGROUP, or -1 */
};

static inline bool target_has_cpu(const struct target *target, int cpu)
{
	return target->all_cpus || cpuset_has(&target->cpus, cpu);
}

static inline struct cpuset target_cpus_among(const struct target *target, const struct cpuset *all)
{
	struct cpuset cpus = *all;

	if (!target->all_cpus)
		cpuset_intersect(&cpus, &target->cpus);
	return cpus;
}

/* A thread of the target that exists already. */
struct target_task {
	int pid, tid;
	bool from_exec; /* a launched command, which counts from its exec */
};

struct task_list {
	ARRAY(struct target_task) all;
};
