/* The registers of one frame, and the step from them to its caller's. */
#pragma once

#include "core/unwind/cfi.h"

struct stack_copy {
	const struct abi_registers *abi;
	uint64_t start; /* the address of its first byte */
	const uint8_t *bytes;
	size_t size;
};

struct frame_state {
	uint64_t known; /* a bit for each register */
	uint64_t registers[RETURN_ADDRESS + 1];
};

static inline bool frame_knows(const struct frame_state *frame, unsigned reg)
{
	return frame->known >> reg & 1;
}

static inline void frame_set(struct frame_state *frame, unsigned reg, uint64_t value)
{
	frame->registers[reg] = value;
	frame->known |= UINT64_C(1) << reg;
}

/* False if the word is not in the copy. */
bool stack_copy_read(const struct stack_copy *stack, uint64_t address, uint64_t *word);

/* Both give the caller's registers, as far as they can be known: perhaps none. */
void frame_follow_rule(const struct frame_state *frame, const struct cfi_row *rule,
		       const struct stack_copy *stack, struct frame_state *caller);
void frame_follow_pointer(const struct frame_state *frame, const struct stack_copy *stack,
			  struct frame_state *caller);
