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

enum wait_state {
	STATE_BLOCKED,
	STATE_UNINTERRUPTIBLE,
	STATE_QUEUED, /* for a CPU */
	STATE_THROTTLED,
};

struct wait_key {
	__u64 snapshot;	   /* its id, which is particular to one thread */
	__u64 callchain;   /* its id; 0 for a thread that was preempted in user space */
	__u64 waker_shape; /* the same for all threads that wake with the same callers; or 0 */
	int cpu;
	__u32 state; /* a wait_state */
	char waker[COMM_SIZE];
};

struct wait_sum {
	__u64 time, count;
	__u64 longest; /* with the part that the task iterator has reported */
	__u64 last_end;
	__u64 waker_snapshot; /* one that has the key's shape */
};

/* What the task iterator writes: a wait in progress, with a last_end of 0 unless it has been woken.
 */
struct iter_entry {
	struct wait_key key;
	struct wait_sum sum;
};
