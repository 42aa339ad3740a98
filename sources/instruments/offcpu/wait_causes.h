/* Reads the cause of a wait from the kernel functions on its stack. */
#pragma once

#include "core/base/idmap.h"
#include "core/model/record.h"
#include "sources/instruments/offcpu/offcpu_types.h"

/* A zeroed one knows no functions. */
struct wait_causes {
	/* The name, to be freed, of the kernel's own function at the address; or NULL. */
	char *(*name_at)(void *context, uint64_t address);
	void *context;
	struct idmap by_address;
};

void wait_causes_deinit(struct wait_causes *causes);
/* Why a thread with this callchain is blocked. */
enum wait_reason wait_causes_explain(struct wait_causes *causes,
				     const struct kernel_callchain *callchain);
/*
 * How many frames at the leaf's end say nothing of the wait. That is all of them if the thread was
 * on its way back to user space, or if they cannot be named.
 */
size_t wait_causes_skip(struct wait_causes *causes, const struct kernel_callchain *callchain);
