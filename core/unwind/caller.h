/* One step of the unwinder: from a frame's registers to its caller's. For this folder alone. */
#pragma once

#include "core/unwind/unwind.h"

struct unwind_state {
	const struct record_sample *sample;
	struct cfi_finder *finder;
	enum user_abi abi;
	struct stack_dump stack;
	struct native_frame *frames;
	size_t depth;
	bool pending;

	/* The current frame. */
	struct register_state regs;
	const struct cfi_row *row;
	struct cfi_table *table; /* NULL for JIT code */
	uint64_t offset;
	bool interrupted; /* stopped by the sample or a signal, not at a call */

	/* The rest of the kernel's callchain, from the current frame pointer's record on. */
	const uint64_t *callchain;
	size_t callchain_left;

	uint64_t goroutine_sp; /* where a goroutine's stack goes on after its system stack; or 0 */
};

extern const struct cfi_row row_without_cfi;

static inline bool switches_stack(enum cfi_frame_kind kind)
{
	return kind == FRAME_SWITCHES_STACK || kind == FRAME_LEAVES_GOROUTINE ||
	       kind == FRAME_CALLBACK;
}

static inline bool is_code(const struct unwind_state *state, uint64_t address)
{
	return state->finder->find(state->finder, address, NULL, NULL) != CODE_UNMAPPED;
}

/*
 * x86 code in a file whose frame is unknown may have none. A code address on top of the stack may
 * then be the return address or a stale one, so neither it nor the frame pointer is trusted.
 */
bool may_be_frameless(const struct unwind_state *state);
/* Recovers as many registers as it can, and returns whether it went by the frame pointer. */
bool find_caller(struct unwind_state *state, struct register_state *caller);
