/* What by_switch.bpf.c and user space share. */
#pragma once

#include "sources/bpf/scope_types.h"

enum {
	CHARGE_COUNTER_LIMIT = 32,
	CGROUP_NAMES_SIZE = 512,
};

struct charge_key {
	int pid, tid;
	__u64 start_time; /* for tasks outside our pid namespace, the CPU instead */
	__u64 cgroup;
};

/* In the maps, it ends after the counters that are in use. */
struct charge {
	char comm[COMM_SIZE];
	__u64 cpu_time, user_time, system_time;
	__u64 uncounted_slices; /* time slices whose start the program missed */
	struct {
		__u64 value, enabled, running;
	} counters[CHARGE_COUNTER_LIMIT];
};

/* A cgroup's name, then its parent's and so on, each with a NUL. An empty name ends them. */
struct cgroup_names {
	char text[CGROUP_NAMES_SIZE];
};
