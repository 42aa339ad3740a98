/*
 * Whether interrupted code has its frame. V8 has no unwind tables, and many of its stubs build a
 * frame only on their slow paths. So this follows the instructions ahead until they show it.
 */
#pragma once

#include "sources/symbolize/flow/code_ops.h"

enum v8_return_place {
	RETURN_IN_FRAME, /* above the frame pointer; or else it is nowhere to be found */
	RETURN_ON_STACK,
	RETURN_IN_LINK,
};

struct v8_frame_state {
	enum v8_return_place place;
	uint32_t slot; /* from the stack pointer, with RETURN_ON_STACK */
	bool is_guess; /* it holds only if a return address is there */
};

/* Of the code of one builtin, or of one compiled function. */
struct v8_frame_state v8_builtin_state(struct cursor code, uint32_t offset, enum user_abi abi);
struct v8_frame_state v8_compiled_state(struct cursor code, uint32_t offset, enum user_abi abi);
/* Baseline code has a builtin build its frame. */
struct v8_frame_state v8_baseline_state(struct cursor code, uint32_t offset, enum user_abi abi);
