#include "core/unwind/frame.h"

enum {
	VALUE_LIMIT = 16
};

struct evaluation {
	const struct frame_state *frame;
	const struct stack_copy *stack;
	struct frame_state *caller;
	uint64_t base, values[VALUE_LIMIT];
	unsigned count;
	bool failed; /* the value in the making cannot be had */
};

bool stack_copy_read(const struct stack_copy *stack, uint64_t address, uint64_t *word)
{
	const uint64_t at = address - stack->start;
	uint32_t narrow;

	if (at >= stack->size || stack->size - at < stack->abi->word_size)
		return false;
	if (stack->abi->word_size == sizeof(*word)) {
		memcpy(word, stack->bytes + at, sizeof(*word));
	} else {
		memcpy(&narrow, stack->bytes + at, sizeof(narrow));
		*word = narrow;
	}
	return true;
}

static void push(struct evaluation *run, uint64_t value)
{
	if (run->count == VALUE_LIMIT)
		run->failed = true;
	else
		run->values[run->count++] =
			run->stack->abi->word_size == 4 ? (uint32_t)value : value;
}

static uint64_t peek(struct evaluation *run, unsigned below)
{
	if (below < run->count)
		return run->values[run->count - 1 - below];
	run->failed = true;
	return 0;
}

static uint64_t pop(struct evaluation *run)
{
	const uint64_t value = peek(run, 0);

	run->count -= run->count > 0;
	return value;
}

static uint64_t combine(enum cfi_opcode kind, uint64_t left, uint64_t right)
{
	switch (kind) {
	case CFI_ADD:
		return left + right;
	case CFI_SUBTRACT:
		return left - right;
	case CFI_MULTIPLY:
		return left * right;
	case CFI_AND:
		return left & right;
	case CFI_OR:
		return left | right;
	case CFI_SHIFT_LEFT:
		return right < 64 ? left << right : 0;
	case CFI_SHIFT_RIGHT:
		return right < 64 ? left >> right : 0;
	case CFI_AT_LEAST:
		return (int64_t)left >= (int64_t)right;
	default:
		return (int64_t)left < (int64_t)right;
	}
}

static void compute(struct evaluation *run, struct cfi_op step)
{
	uint64_t value = 0;

	switch (step.kind) {
	case CFI_CONSTANT:
		value = (int64_t)step.operand;
		break;
	case CFI_REGISTER:
		if (frame_knows(run->frame, step.reg))
			value = run->frame->registers[step.reg] + step.operand;
		else
			run->failed = true;
		break;
	case CFI_CFA:
		value = run->base + step.operand;
		break;
	case CFI_COPY:
		value = peek(run, step.operand);
		break;
	case CFI_UNKNOWN:
		run->failed = true;
		break;
	case CFI_LOAD:
		run->failed |= !stack_copy_read(run->stack, pop(run), &value);
		break;
	case CFI_DROP:
		pop(run);
		return;
	default:
		value = pop(run);
		value = combine(step.kind, pop(run), value);
	}
	push(run, value);
}

static void settle(struct evaluation *run, unsigned reg, uint64_t value, bool known)
{
	if (known)
		frame_set(run->caller, reg, value);
	else
		run->caller->known &= ~(UINT64_C(1) << reg);
}

static bool assign(struct evaluation *run, unsigned reg)
{
	const uint64_t value = pop(run);
	const bool known = !run->failed;

	settle(run, reg, value, known);
	run->count = 0;
	run->failed = false;
	return known;
}

static void restore(struct evaluation *run, struct cfi_op step)
{
	const uint64_t slot = run->base + step.operand;
	const unsigned stack_pointer = run->stack->abi->stack_pointer;
	uint64_t value = 0;

	/* In an epilogue, compilers go on naming the slots of registers that were popped. */
	if (frame_knows(run->frame, stack_pointer) && slot < run->frame->registers[stack_pointer])
		return;
	const bool known = stack_copy_read(run->stack, slot, &value);

	settle(run, step.reg, value, known);
}

void frame_follow_rule(const struct frame_state *frame, const struct cfi_row *rule,
		       const struct stack_copy *stack, struct frame_state *caller)
{
	const struct abi_registers *abi = stack->abi;
	struct evaluation run = { .frame = frame, .stack = stack, .caller = caller };

	*caller = *frame;
	caller->known &= abi->preserved;
	for (uint32_t i = 0; i < rule->step_count; i++) {
		const struct cfi_op step = rule->steps[i];

		if (step.kind == CFI_RESTORE) {
			restore(&run, step);
		} else if (step.kind == CFI_SET) {
			assign(&run, step.reg);
		} else if (step.kind != CFI_SET_CFA) {
			compute(&run, step);
		} else if (assign(&run, abi->stack_pointer)) {
			run.base = caller->registers[abi->stack_pointer];
		} else {
			caller->known = 0;
			return;
		}
	}
}

void frame_follow_pointer(const struct frame_state *frame, const struct stack_copy *stack,
			  struct frame_state *caller)
{
	const struct abi_registers *abi = stack->abi;
	uint64_t next, return_address;

	caller->known = 0;
	if (!frame_knows(frame, abi->frame_pointer))
		return;
	const uint64_t record = frame->registers[abi->frame_pointer];

	if (record % abi->word_size || record < frame->registers[abi->stack_pointer] ||
	    !stack_copy_read(stack, record, &next) ||
	    !stack_copy_read(stack, record + abi->word_size, &return_address))
		return;
	frame_set(caller, abi->frame_pointer, next);
	frame_set(caller, RETURN_ADDRESS, return_address);
	frame_set(caller, abi->stack_pointer, record + 2 * abi->word_size);
}
