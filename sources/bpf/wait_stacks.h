/* The stacks that the kernel has sent, kept by id for as long as it may refer to them. */
#pragma once

#include "core/base/idmap.h"
#include "sources/bpf/offcpu_types.h"
#include "sources/bpf/wait_causes.h"

struct wait_stack {
	int pid, tid;
	enum wait_reason reason; /* if it was blocked */
	uint32_t kept_until;	 /* an era */
	struct user_state user;
	size_t kernel_depth;
	uint64_t chain[]; /* the copy of the user stack follows */
};

/* A zeroed one is empty. */
struct wait_stacks {
	struct wait_causes causes;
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

/* Fills in the sample's ip, mode and stack, which it borrows. */
void wait_stack_describe(const struct wait_stack *stack, struct record_sample *sample);
