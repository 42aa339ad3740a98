#include "sources/symbolize/flow/code_ops.h"

enum {
	FP = 29,
	LINK = 30,
	SP = 31,
	INSTRUCTION_SIZE = 4,
	POST_INDEX = 1,
	PRE_INDEX = 3,
};

#define MOVE_CLONE_TO_X8 0xd2801b88U

static uint32_t bits(uint32_t word, unsigned first, unsigned count)
{
	return word >> first & ((1U << count) - 1);
}

static int32_t signed_bits(uint32_t word, unsigned first, unsigned count)
{
	return (int32_t)(word << (32 - first - count)) >> (32 - count);
}

static void add_branch(struct code_ops *ops, enum code_op_kind kind, int32_t instructions)
{
	code_ops_add(ops, kind, (instructions - 1) * INSTRUCTION_SIZE);
}

static void add_sum(struct code_ops *ops, uint32_t word)
{
	const unsigned to = bits(word, 0, 5), from = bits(word, 5, 5);
	const int32_t amount = (int32_t)(bits(word, 10, 12) << 12 * bits(word, 22, 1));
	const int32_t offset = bits(word, 30, 1) ? -amount : amount;

	if (to == SP && from == SP)
		code_ops_add(ops, OP_GROW, -offset);
	else if (to == SP)
		code_ops_add(ops, from == FP ? OP_SP_FROM_FP : OP_LOSE_SP, offset);
	else if (to == FP && from == SP)
		code_ops_add(ops, OP_SET_FP, offset);
}

/* A load or store at sp, of that many 64-bit general registers; 0 for any other kind. */
static void add_access(struct code_ops *ops, uint32_t word, unsigned count, unsigned indexing,
		       int32_t offset)
{
	const bool loads = bits(word, 22, 1);

	if (indexing == PRE_INDEX)
		code_ops_add(ops, OP_GROW, -offset);
	for (unsigned i = 0; i < count; i++) {
		const unsigned reg = bits(word, 10 * i, 5);
		const int32_t slot = (indexing & POST_INDEX ? 0 : offset) + 8 * (int32_t)i;

		if (reg == FP)
			code_ops_add(ops, loads ? OP_RESTORE_FP : OP_SAVE_FP, slot);
		else if (reg == LINK && !loads)
			code_ops_add(ops, OP_SAVE_LINK, slot);
	}
	if (indexing == POST_INDEX)
		code_ops_add(ops, OP_GROW, -offset);
}

static void add_stack_access(struct code_ops *ops, uint32_t word)
{
	const unsigned size = bits(word, 30, 2);
	const bool vector = bits(word, 26, 1),
		   one_word = size == 3 && !vector && !bits(word, 23, 1);

	if ((word & 0x3a000000) == 0x28000000) /* ldp, stp */
		add_access(ops, word, size == 2 && !vector ? 2 : 0, bits(word, 23, 2),
			   signed_bits(word, 15, 7) * (4 << (vector ? size : size / 2)));
	else if ((word & 0x3b200000) == 0x38000000) /* ldr, str, with a signed offset */
		add_access(ops, word, one_word, bits(word, 10, 2), signed_bits(word, 12, 9));
	else if ((word & 0x3b000000) == 0x39000000) /* with a scaled one */
		add_access(ops, word, one_word, 0, 8 * (int32_t)bits(word, 10, 12));
}

void arm64_read_ops(struct code_ops *ops, struct cursor *code)
{
	static const struct {
		uint32_t mask, value;
		enum code_op_kind kind;
	} plain[] = {
		{ 0xfffff000, 0xd65f0000, OP_RETURN },
		{ 0xfefff000, 0xd61f0000, OP_JUMP_INDIRECT },
		{ 0xfefff000, 0xd63f0000, OP_CALL_INDIRECT },
		{ 0xffffffff, 0xd4000001, OP_SYSCALL },
		{ 0xffffffff, MOVE_CLONE_TO_X8, OP_CLONE_NUMBER },
		{ 0xffe0001f, 0xd4200000, OP_TRAP },	/* brk */
		{ 0xffff0000, 0x00000000, OP_TRAP },	/* udf */
		{ 0xbfe0001f, 0x8b20001f, OP_LOSE_SP }, /* add or sub of a register */
		{ 0xff80001f, 0x9200001f, OP_LOSE_SP }, /* and */
		{ 0xffe0f81f, 0x0420501f, OP_LOSE_SP }, /* addvl */
	};
	const size_t left = code->left;
	const uint32_t word = cursor_u32(code);

	ops->offset += left - code->left;
	for (size_t i = 0; i < COUNT_OF(plain); i++)
		if ((word & plain[i].mask) == plain[i].value)
			code_ops_add(ops, plain[i].kind, 0);
	if ((word & 0x7c000000) == 0x14000000) /* b, bl */
		add_branch(ops, word >> 31 ? OP_CALL : OP_JUMP, signed_bits(word, 0, 26));
	else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
		add_branch(ops, OP_BRANCH, signed_bits(word, 5, 19));
	else if ((word & 0x7e000000) == 0x36000000) /* tbz */
		add_branch(ops, OP_BRANCH, signed_bits(word, 5, 14));
	else if ((word & 0xbf800000) == 0x91000000) /* add or sub of a constant */
		add_sum(ops, word);
	else if (bits(word, 5, 5) == SP)
		add_stack_access(ops, word);
}
