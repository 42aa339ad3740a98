/* What offcpu.bpf.c and user space share. */
#pragma once

#include "sources/bpf/scope_types.h"
#include "sources/bpf/snapshot_types.h"

enum {
	WAIT_CALLCHAIN_LIMIT = 64,
	/*
	 * A generation ends with each full pass of the task iterator. A snapshot's id is used for
	 * this many, then it is sent again, so user space can forget snapshots without telling the
	 * kernel.
	 */
	SNAPSHOT_GENERATIONS = 4,
};

struct kernel_callchain {
	__u64 callee; /* the scheduler's function that the leaf called; or 0 */
	__u32 depth;
	bool in_iowait;
	__u64 addresses[WAIT_CALLCHAIN_LIMIT]; /* return addresses, leaf first */
};

struct wait_key {
	__u64 snapshot;	 /* its id, which is particular to one thread */
	__u64 callchain; /* its id; 0 for a thread that was preempted in user space */
	int cpu;
	__u32 queued; /* waiting for a CPU, not blocked */
	char waker[COMM_SIZE];
};

struct wait_sum {
	__u64 time, count;
	__u64 last_end;
};

/* What the task iterator writes: a wait in progress. */
struct iter_entry {
	struct wait_key key;
	__u64 time;
};
