#include "core/unwind/cfi.h"

enum {
	/* At either limit a table's cache is flushed. */
	OFFSET_LIMIT = 1 << 16,
	DISTINCT_ROW_LIMIT = 1 << 13,
	VALUE_LIMIT = 16, /* the depth of the evaluation stack */
};

_Static_assert(sizeof(struct cfi_op) == 8, "ops are hashed as bytes, so they have no padding");

const struct abi_registers *abi_registers(enum user_abi abi)
{
	static const struct abi_registers all[] = {
		[ABI_X86_64] = { .word_size = 8, .stack_pointer = 7, .frame_pointer = 6 },
		[ABI_X86_32] = { .word_size = 4, .stack_pointer = 4, .frame_pointer = 5 },
		[ABI_ARM64] = { .word_size = 8,
				.stack_pointer = 31,
				.frame_pointer = 29,
				.link = 30 },
	};

	return &all[abi];
}

static void flush_cache(struct cfi_table *table)
{
	array_each(entry, &table->by_content.entries)
		free(entry->pointer);
	idmap_deinit(&table->by_content);
	idmap_deinit(&table->by_offset);
}

/* Thousands of addresses share a few hundred distinct rows. */
static struct cfi_row *intern_row(struct cfi_table *table, const struct cfi_row_builder *builder)
{
	const size_t size = builder->op_count * sizeof(*builder->ops);
	struct idmap_entry *entry =
		idmap_put(&table->by_content,
			  hash_bytes(2 * builder->kind + builder->inferred, builder->ops, size));

	if (!entry->pointer) {
		struct cfi_row *row = mem_alloc(1, sizeof(*row) + size);

		row->kind = builder->kind;
		row->inferred = builder->inferred;
		row->op_count = builder->op_count;
		memcpy(row->ops, builder->ops, size);
		entry->pointer = row;
	}
	return entry->pointer;
}

const struct cfi_row *cfi_table_find(struct cfi_table *table, uint64_t offset)
{
	struct cfi_row *row = idmap_pointer(&table->by_offset, offset);

	if (row)
		return row;
	if (table->by_offset.entries.count >= OFFSET_LIMIT ||
	    table->by_content.entries.count >= DISTINCT_ROW_LIMIT)
		flush_cache(table);

	struct cfi_row_builder builder = { .kind = FRAME_NO_CFI };

	table->read(table, offset, &builder);
	row = intern_row(table, &builder);
	idmap_put(&table->by_offset, offset)->pointer = row;
	return row;
}

void cfi_table_destroy(struct cfi_table *table)
{
	if (!table)
		return;
	flush_cache(table);
	table->destroy(table);
}

struct cfi_evaluation {
	const struct register_state *regs;
	const struct stack_dump *stack;
	struct register_state *caller;
	uint64_t cfa, values[VALUE_LIMIT];
	unsigned count;
	bool failed; /* the current expression has an unknown value */
};

bool stack_dump_read(const struct stack_dump *stack, uint64_t address, uint64_t *word)
{
	for (size_t i = 0; i < stack->range_count; i++) {
		const struct stack_range *range = &stack->ranges[i];
		const uint64_t at = address - range->start;
		uint32_t narrow;

		if (at >= range->size || range->size - at < stack->abi->word_size)
			continue;
		if (stack->abi->word_size == sizeof(*word)) {
			memcpy(word, range->bytes + at, sizeof(*word));
		} else {
			memcpy(&narrow, range->bytes + at, sizeof(narrow));
			*word = narrow;
		}
		return true;
	}
	return false;
}

static void push(struct cfi_evaluation *eval, uint64_t value)
{
	if (eval->count == VALUE_LIMIT)
		eval->failed = true;
	else
		eval->values[eval->count++] =
			eval->stack->abi->word_size == 4 ? (uint32_t)value : value;
}

static uint64_t peek(struct cfi_evaluation *eval, unsigned below)
{
	if (below < eval->count)
		return eval->values[eval->count - 1 - below];
	eval->failed = true;
	return 0;
}

static uint64_t pop(struct cfi_evaluation *eval)
{
	const uint64_t value = peek(eval, 0);

	eval->count -= eval->count > 0;
	return value;
}

static uint64_t binary_op(enum cfi_opcode opcode, uint64_t left, uint64_t right)
{
	switch (opcode) {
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
	case CFI_GREATER_EQUAL:
		return (int64_t)left >= (int64_t)right;
	default:
		return (int64_t)left < (int64_t)right;
	}
}

static void evaluate_op(struct cfi_evaluation *eval, struct cfi_op op)
{
	uint64_t value = 0;

	switch (op.opcode) {
	case CFI_CONSTANT:
		value = (int64_t)op.operand;
		break;
	case CFI_REGISTER:
		if (register_known(eval->regs, op.reg))
			value = eval->regs->values[op.reg] + op.operand;
		else
			eval->failed = true;
		break;
	case CFI_CFA:
		value = eval->cfa + op.operand;
		break;
	case CFI_PICK:
		value = peek(eval, op.operand);
		break;
	case CFI_UNKNOWN:
		eval->failed = true;
		break;
	case CFI_DEREF:
		eval->failed |= !stack_dump_read(eval->stack, pop(eval), &value);
		break;
	case CFI_DROP:
		pop(eval);
		return;
	default:
		value = pop(eval);
		value = binary_op(op.opcode, pop(eval), value);
	}
	push(eval, value);
}

static void set_caller_register(struct cfi_evaluation *eval, unsigned reg, uint64_t value,
				bool known)
{
	if (known)
		register_set(eval->caller, reg, value);
	else
		eval->caller->known &= ~(UINT64_C(1) << reg);
}

static bool pop_into_register(struct cfi_evaluation *eval, unsigned reg)
{
	const uint64_t value = pop(eval);
	const bool known = !eval->failed;

	set_caller_register(eval, reg, value, known);
	eval->count = 0;
	eval->failed = false;
	return known;
}

static void restore(struct cfi_evaluation *eval, struct cfi_op op)
{
	const uint64_t slot = eval->cfa + op.operand;
	const unsigned stack_pointer = eval->stack->abi->stack_pointer;
	uint64_t value = 0;
	const bool known = stack_dump_read(eval->stack, slot, &value);

	/* In an epilogue, the CFI still gives the slots of registers that have been popped. */
	if (known || slot >= eval->regs->values[stack_pointer])
		set_caller_register(eval, op.reg, value, known);
}

void cfi_row_evaluate(const struct cfi_row *row, const struct register_state *regs,
		      const struct stack_dump *stack, struct register_state *caller)
{
	const struct abi_registers *abi = stack->abi;
	struct cfi_evaluation eval = { .regs = regs, .stack = stack, .caller = caller };

	/*
	 * Scratch registers are kept too. A caller's row names one only if its callee leaves that
	 * alone, as the helpers in OpenSSL's assembly do.
	 */
	*caller = *regs;
	caller->known &=
		~(UINT64_C(1) << RETURN_ADDRESS | (abi->link ? UINT64_C(1) << abi->link : 0));
	if (row->inferred)
		caller->known &= UINT64_C(1) << abi->frame_pointer;
	for (uint32_t i = 0; i < row->op_count; i++) {
		const struct cfi_op op = row->ops[i];

		if (op.opcode == CFI_RESTORE) {
			restore(&eval, op);
		} else if (op.opcode == CFI_SET) {
			pop_into_register(&eval, op.reg);
		} else if (op.opcode != CFI_SET_CFA) {
			evaluate_op(&eval, op);
		} else if (pop_into_register(&eval, abi->stack_pointer)) {
			eval.cfa = caller->values[abi->stack_pointer];
		} else {
			caller->known = 0;
			return;
		}
	}
}
