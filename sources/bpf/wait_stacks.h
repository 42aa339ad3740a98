/* The user stacks that the kernel has sent, kept by id for as long as it may refer to them. */
#pragma once

#include "core/base/idmap.h"
#include "core/model/record.h"
#include "sources/bpf/offcpu_types.h"

struct wait_stack {
	int pid, tid;
	uint32_t kept_until;	/* an era */
	struct user_state user; /* with an ip of 0 for a kernel thread */
	uint8_t copy[];
};

/* A zeroed one is empty. */
struct wait_stacks {
	struct idmap by_id;
	size_t bytes;
	uint32_t era;
};

/* The snapshot is followed by its copy of the user stack. */
void wait_stacks_add(struct wait_stacks *stacks, const struct snapshot *snapshot);
/* NULL if it never arrived. It is kept through the next era. */
const struct wait_stack *wait_stacks_use(struct wait_stacks *stacks, uint64_t id);
/* Starts the next era. Every stack on which a thread still waits must have been used in this. */
void wait_stacks_age(struct wait_stacks *stacks);
void wait_stacks_deinit(struct wait_stacks *stacks);
