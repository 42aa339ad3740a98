/* What by_switch.bpf.c and user space share. */
#pragma once

#include "sources/bpf/charge_types.h"

enum {
	CGROUP_NAMES_SIZE = 512,
};

struct charge_key {
	int pid, tid;
	__u64 start_time; /* for tasks outside our pid namespace, the CPU instead */
	__u64 cgroup;
};

/* A cgroup's name, then its parent's and so on, each with a NUL. An empty name ends them. */
struct cgroup_names {
	char text[CGROUP_NAMES_SIZE];
};
