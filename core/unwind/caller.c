#include "core/unwind/caller.h"

enum {
	/* Of OpenSSL's SHA-2: it moves the stack pointer in steps, and keeps a copy this far in. */
	SHA2_STEP = 64,
	SHA2_SAVED_SP = 24,
	SHA2_FRAME_LIMIT = 4096,
	X86_CALL_ALIGNMENT = 16,
};

const struct cfi_row row_without_cfi = { .kind = FRAME_NO_CFI };

static void follow_frame_pointer(const struct unwind_state *state, struct register_state *caller)
{
	const struct register_state *regs = &state->regs;
	const struct stack_dump *stack = &state->stack;
	const struct abi_registers *abi = stack->abi;
	uint64_t next, return_address;

	caller->known = 0;
	if (!register_known(regs, abi->frame_pointer))
		return;
	const uint64_t record = regs->values[abi->frame_pointer];

	if (record % abi->word_size ||
	    (record < regs->values[abi->stack_pointer] && !switches_stack(state->row->kind)) ||
	    !stack_dump_read(stack, record, &next) ||
	    !stack_dump_read(stack, record + abi->word_size, &return_address))
		return;
	register_set(caller, abi->frame_pointer, next);
	register_set(caller, RETURN_ADDRESS, return_address);
	register_set(caller, abi->stack_pointer, record + 2 * abi->word_size);
}

static bool is_code_at(const struct unwind_state *state, uint64_t slot, uint64_t *word)
{
	return stack_dump_read(&state->stack, slot, word) && is_code(state, *word);
}

bool may_be_frameless(const struct unwind_state *state)
{
	const struct abi_registers *abi = state->stack.abi;
	uint64_t word;

	return state->row->kind == FRAME_NO_CFI && !abi->link && state->interrupted &&
	       state->table && is_code_at(state, state->regs.values[abi->stack_pointer], &word);
}

/* The call to it left the stack a word short of alignment. That word may hold a frame record. */
static bool unwind_trampoline(const struct unwind_state *state, struct register_state *caller)
{
	const struct abi_registers *abi = state->stack.abi;
	const uint64_t top = state->regs.values[abi->stack_pointer];
	const uint64_t cfa = (top | (X86_CALL_ALIGNMENT - 1)) + 1;
	uint64_t return_address;

	if (state->abi != ABI_X86_64 || !register_known(&state->regs, abi->stack_pointer) ||
	    state->regs.values[abi->frame_pointer] == top ||
	    !is_code_at(state, cfa - abi->word_size, &return_address))
		return false;
	*caller = state->regs;
	register_set(caller, abi->stack_pointer, cfa);
	register_set(caller, RETURN_ADDRESS, return_address);
	return true;
}

/* Whether the frame pointer points into the stack that the stack pointer is on. */
static bool frame_pointer_is_local(const struct unwind_state *state)
{
	const struct abi_registers *abi = state->stack.abi;
	const uint64_t top = state->regs.values[abi->stack_pointer];
	const uint64_t record = state->regs.values[abi->frame_pointer];

	for (size_t i = 0; i < state->stack.range_count; i++) {
		const struct stack_range *range = &state->stack.ranges[i];

		if (top - range->start < range->size)
			return register_known(&state->regs, abi->frame_pointer) && record >= top &&
			       record - range->start < range->size;
	}
	return false;
}

/* Go's runtime does not switch if it is on the system stack already. */
static bool return_to_goroutine(struct unwind_state *state, struct register_state *caller)
{
	struct register_state regs = state->regs;

	if (!state->goroutine_sp || frame_pointer_is_local(state))
		return false;
	register_set(&regs, state->stack.abi->stack_pointer, state->goroutine_sp);
	state->goroutine_sp = 0;
	cfi_row_evaluate(state->row, &regs, &state->stack, caller);
	return register_known(caller, RETURN_ADDRESS);
}

/*
 * OpenSSL's SHA-2 moves the stack pointer as it works, and its row reads the pointer that it was
 * called with from the red zone, which the kernel does not copy. The frame has that value once
 * more: at the first step whose word points a little way up the stack, at a code address.
 */
static void unwind_without_red_zone(const struct unwind_state *state, struct register_state *caller)
{
	const struct abi_registers *abi = state->stack.abi;
	const struct cfi_op *ops = state->row->ops;
	const uint64_t top = state->regs.values[abi->stack_pointer];
	uint64_t saved, word;

	if (!state->interrupted || state->abi != ABI_X86_64 || state->row->op_count < 2 ||
	    ops[0].opcode != CFI_REGISTER || ops[0].reg != abi->stack_pointer ||
	    ops[0].operand >= 0 || ops[1].opcode != CFI_DEREF ||
	    stack_dump_read(&state->stack, top + ops[0].operand, &saved))
		return;
	for (uint64_t slot = top + SHA2_SAVED_SP;
	     slot - top < SHA2_FRAME_LIMIT && stack_dump_read(&state->stack, slot, &saved);
	     slot += SHA2_STEP) {
		if (saved - slot < SHA2_FRAME_LIMIT && is_code_at(state, saved, &word)) {
			const struct stack_range ranges[] = {
				{ top + ops[0].operand, (const uint8_t *)&saved, sizeof(saved) },
				state->stack.ranges[0],
			};

			cfi_row_evaluate(state->row, &state->regs,
					 &(struct stack_dump){ abi, ranges, COUNT_OF(ranges) },
					 caller);
			return;
		}
	}
}

/* Go's frame record on arm64 is just below the frame, and the call may have overwritten it. */
static bool unwind_from_record(const struct unwind_state *state, struct register_state *caller)
{
	const struct abi_registers *abi = state->stack.abi;
	struct register_state regs = state->regs;

	if (state->abi != ABI_ARM64 || !register_known(&regs, abi->frame_pointer) ||
	    !state->row->op_count || !state->row->ops[0].operand)
		return false;
	register_set(&regs, abi->stack_pointer, regs.values[abi->frame_pointer] + abi->word_size);
	cfi_row_evaluate(state->row, &regs, &state->stack, caller);
	return true;
}

/* Code that breaks the rules of C, as a virtual machine's does, can mislead the inference. */
static bool is_disproved(const struct unwind_state *state, const struct register_state *caller)
{
	return state->row->inferred && state->abi != ABI_ARM64 &&
	       register_known(caller, RETURN_ADDRESS) &&
	       !is_code(state, caller->values[RETURN_ADDRESS]);
}

bool find_caller(struct unwind_state *state, struct register_state *caller)
{
	const enum cfi_frame_kind kind = state->row->kind;

	if (kind == FRAME_PLAIN || kind == FRAME_WITH_RECORD || kind == FRAME_SIGNAL) {
		cfi_row_evaluate(state->row, &state->regs, &state->stack, caller);
		if (!register_known(caller, RETURN_ADDRESS))
			unwind_without_red_zone(state, caller);
		if (!is_disproved(state, caller))
			return false;
		state->row = &row_without_cfi;
	}
	if ((kind == FRAME_TRAMPOLINE && unwind_trampoline(state, caller)) ||
	    (kind == FRAME_LEAVES_GOROUTINE && return_to_goroutine(state, caller)) ||
	    (switches_stack(kind) && unwind_from_record(state, caller)))
		return false;
	follow_frame_pointer(state, caller);
	return true;
}
