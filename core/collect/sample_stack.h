/* From a sample's addresses to a stack of locations in the interval. For this folder alone. */
#pragma once

#include "core/collect/aggregator.h"
#include "core/unwind/unwind.h"

/* One sample on its way into a cell. */
struct sample_context {
	struct cfi_finder finder;
	struct aggregator *aggregator;
	const struct record *record;
	struct task *task;
	bool may_block;
	const struct mapped_dso *awaited;      /* whose CFI it waits for */
	const struct mapped_dso *runtime_file; /* NULL unless the process has a runtime open */
};

/* Gives the cell its stack, and the context the rest of its fields. False if that has to wait. */
bool sample_push_stack(struct sample_context *context, struct cell *cell);
/* After that, sets the user stack of the thread that ended a wait, or NO_INDEX. False likewise. */
bool sample_push_waker_stack(const struct sample_context *waiter, uint32_t *stack);
