/* Reads the cause of a wait from the kernel functions on its stack. */
#pragma once

#include "core/base/array.h"
#include "core/record.h"

struct cause_range {
	uint64_t start; /* it ends where the next begins */
	enum wait_reason reason;
	bool passage; /* only a way from an interrupt or a system call's end to the scheduler */
};

/* A zeroed one knows no functions. */
struct wait_causes {
	ARRAY(struct cause_range) ranges;
	uint64_t scheduler_start, scheduler_end;
};

/* A kernel chain of return addresses, leaf first. */
struct wait_chain {
	uint64_t *addresses;
	size_t depth;
	bool traced;	 /* taken inside the scheduler's tracepoint */
	uint64_t callee; /* if not: the function that the leaf called; or 0 */
	bool in_iowait;
};

/* Reads text in the form of /proc/kallsyms. False if it hides its addresses. */
bool wait_causes_read(struct wait_causes *causes, FILE *kallsyms);
void wait_causes_deinit(struct wait_causes *causes);
/* Why a thread with this chain is blocked. */
enum wait_reason wait_causes_explain(const struct wait_causes *causes,
				     const struct wait_chain *chain);
/*
 * Removes the frames that all waits share, so that the leaf is the function that waits, as in
 * /proc/PID/wchan. Nothing is left if the thread was on its way back to user space.
 */
void wait_causes_trim(const struct wait_causes *causes, struct wait_chain *chain);
