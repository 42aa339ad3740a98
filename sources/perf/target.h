/* What is being watched. The parts combine: each narrows the others. */
#pragma once

#include "core/base/array.h"
#include "core/topology/cpuset.h"
#include "sources/procfs/cgroup.h"

struct target {
	bool by_task;	 /* its threads are listed: see target_threads.h */
	bool by_descent; /* it is only the threads that are attached, and those that they start */
	bool no_inherit; /* less the processes that they start */
	bool by_user;
	bool user_only;	   /* our rights do not reach into the kernel */
	bool perf_refused; /* nor to perf events at all: /proc is all there is */
	bool no_bpf;
	bool all_cpus;	    /* also those that come online later */
	int uid;	    /* if by user: a task's effective or real one */
	struct cpuset cpus; /* if not all */
	struct cgroup_spec cgroup;
};

/* Whether the target is all that runs on its CPUs. */
static inline bool target_fills_cpus(const struct target *target)
{
	return !target->by_task && !target->cgroup.path;
}

static inline bool target_is_everything(const struct target *target)
{
	return target_fills_cpus(target) && target->all_cpus;
}

/* Whether a task can enter or leave it in mid-life. */
static inline bool target_is_by_owner(const struct target *target)
{
	return target->by_user || target->cgroup.path;
}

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
	int parent;	/* the thread that forked it, if a record says so; else 0 */
	uint64_t forked_at;
};

struct task_list {
	ARRAY(struct target_task) all;
};
