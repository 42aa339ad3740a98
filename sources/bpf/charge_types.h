/* What the programs that include charge.bpf.h share with user space. */
#pragma once

#include "sources/bpf/scope_types.h"

enum {
	CHARGE_COUNTER_LIMIT = 32,
};

/* What was measured on a CPU while some task ran. It may end after the counters that are in use. */
struct charge {
	char comm[COMM_SIZE];
	__u64 cpu_time, user_time, system_time, guest_time;
	__u64 uncounted_slices; /* time slices whose start the program missed */
	struct {
		__u64 value, enabled, running;
	} counters[CHARGE_COUNTER_LIMIT];
};
