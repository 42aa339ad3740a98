/*
 * Reduces machine code to the few operations that move the stack or the flow of control. The
 * disassemblers are optional, and over ten times too slow to run on a whole libc.
 */
#pragma once

#include "core/base/array.h"
#include "core/base/cursor.h"
#include "core/model/record.h"

#include <elf.h>

enum code_op_kind {
	OP_GROW,	 /* the stack, by value bytes; a negative value shrinks it */
	OP_SAVE_FP,	 /* at sp + value */
	OP_SAVE_LINK,	 /* at sp + value */
	OP_RESTORE_FP,	 /* from sp + value */
	OP_SET_FP,	 /* to sp + value */
	OP_SP_FROM_FP,	 /* sp = fp + value */
	OP_LOSE_SP,	 /* any other write to it */
	OP_CLONE_NUMBER, /* loads the number of the clone system call */
	OP_SYSCALL,
	OP_CALL_INDIRECT,

	/* The value is the target, from the end of the instruction. */
	OP_CALL,
	OP_BRANCH,
	OP_JUMP,

	/* Like OP_JUMP, these never go on with the next instruction. */
	OP_JUMP_INDIRECT,
	OP_RETURN,
	OP_TRAP,
	OP_END,	    /* of a piece of code, which may run on into the next bytes */
	OP_OUTSIDE, /* stands for all that lies between two pieces */
};

/* An instruction has up to a few of these, and most have none. */
struct code_op {
	uint32_t end; /* the offset of the next instruction */
	int32_t value;
	enum code_op_kind kind;
};

/* A zeroed one is empty. */
struct code_ops {
	ARRAY(struct code_op) list;
	uint32_t offset; /* of the next instruction */
};

static inline void code_ops_add(struct code_ops *ops, enum code_op_kind kind, int32_t value)
{
	array_push(&ops->list, (struct code_op){ ops->offset, value, kind });
}

/* ABI_NONE for a machine whose code cannot be read. */
enum user_abi abi_of_elf(const Elf64_Ehdr *header);

/* Takes one instruction, or at least a byte, from the code and advances the offset. */
void code_ops_read(struct code_ops *ops, struct cursor *code, enum user_abi abi);
void x86_read_ops(struct code_ops *ops, struct cursor *code, bool wide);
void arm64_read_ops(struct code_ops *ops, struct cursor *code);

/* Up to the first return or jump that nothing jumps past; 0 if the code has none. */
size_t code_function_size(struct cursor code, enum user_abi abi);
