/* The target, as user space hands it to a BPF program. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum {
	SCOPE_CPU_WORDS = 128,
	COMM_SIZE = 16,
};

struct scope_config {
	__u64 cpus[SCOPE_CPU_WORDS];
	__u64 cgroup;	 /* its id; or 0 */
	__u64 listed_at; /* when the target's first tasks were listed */
	int hierarchy;	 /* of the cgroup; 0 is the unified one */
	__u32 uid;
	bool by_descent, no_inherit, by_user, all_cpus;
};

/* Keyed by tid. It lasts for one pass of the iterator that registers tasks. */
struct pending_task {
	bool from_exec;
};
