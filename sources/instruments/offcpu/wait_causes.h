/* Reads the cause of a wait from the kernel functions on its stack. */
#pragma once

#include "core/base/array.h"
#include "core/model/record.h"
#include "sources/instruments/offcpu/offcpu_types.h"

struct cause_range {
	uint64_t start; /* it ends where the next begins */
	enum wait_reason reason;
	bool is_entry_code; /* on the path from an interrupt or a syscall's exit to the scheduler */
};

/* A zeroed one knows no functions. */
struct wait_causes {
	ARRAY(struct cause_range) ranges;
};

/* Reads text in the form of /proc/kallsyms. False if it hides its addresses. */
bool wait_causes_read(struct wait_causes *causes, int kallsyms_fd);
void wait_causes_deinit(struct wait_causes *causes);
/* Why a thread with this callchain is blocked. */
enum wait_reason wait_causes_explain(const struct wait_causes *causes,
				     const struct kernel_callchain *callchain);
/*
 * How many frames at the leaf's end say nothing of the wait. That is all of them if the thread was
 * on its way back to user space, or if they cannot be named.
 */
size_t wait_causes_skip(const struct wait_causes *causes, const struct kernel_callchain *callchain);
