/* How to get from a frame to its caller's, for each address of one DSO. */
#pragma once

#include "core/base/idmap.h"
#include "core/model/record.h"

/* Registers go by their DWARF numbers. The return address has one that no machine of ours uses. */
enum {
	RETURN_ADDRESS = REGISTER_LIMIT,
	RULE_STEP_LIMIT = 160,
};

struct abi_registers {
	uint8_t word_size, stack_pointer, frame_pointer;
	uint8_t link;	    /* where a call leaves the return address; 0 if on the stack */
	uint64_t preserved; /* a bit for each register that a call leaves as it was */
};

const struct abi_registers *abi_registers(enum user_abi abi);

/*
 * A rule is a program for a small stack machine with no jumps. It reads the registers of one frame
 * and sets those of its caller. The frame's base is the stack pointer as it was before the call.
 */
enum cfi_opcode {
	CFI_SET_CFA, /* pops the base, which is also the caller's stack pointer */
	CFI_SET,     /* pops the caller's register */
	CFI_RESTORE, /* the caller's register was saved at base + operand */

	CFI_CONSTANT, /* pushes operand */
	CFI_REGISTER, /* pushes register + operand */
	CFI_CFA,      /* pushes base + operand */
	CFI_COPY,     /* pushes the value that lies operand places below the top */
	CFI_UNKNOWN,  /* pushes a value that cannot be had */
	CFI_LOAD,     /* replaces an address with the word there */
	CFI_DROP,

	/* These replace two values with one. */
	CFI_ADD,
	CFI_SUBTRACT,
	CFI_MULTIPLY,
	CFI_AND,
	CFI_OR,
	CFI_SHIFT_LEFT,
	CFI_SHIFT_RIGHT,
	CFI_AT_LEAST,
	CFI_LESS,
};

struct cfi_op {
	uint16_t kind, reg;
	int32_t operand;
};

enum frame_kind {
	FRAME_UNDESCRIBED, /* only a frame pointer can lead on */
	FRAME_PLAIN,
	FRAME_LINKED,	 /* it has a place in the chain of frame pointers too */
	FRAME_SIGNAL,	 /* its caller was interrupted, and made no call */
	FRAME_STUB,	 /* in a PLT: it has no frame, but may have pushed a word or two */
	FRAME_OUTERMOST, /* the thread's entry point */
};

struct cfi_row_builder {
	enum frame_kind kind;
	uint32_t step_count;
	struct cfi_op steps[RULE_STEP_LIMIT];
};

/* A rule that outgrows its room ends early, and so leaves the return address unknown. */
static inline void cfi_add_op(struct cfi_row_builder *rule, enum cfi_opcode kind, unsigned reg,
			      int32_t operand)
{
	if (rule->step_count < RULE_STEP_LIMIT)
		rule->steps[rule->step_count++] = (struct cfi_op){ kind, reg, operand };
}

struct cfi_row {
	enum frame_kind kind;
	uint32_t step_count;
	struct cfi_op steps[];
};

/* Its maker sets the functions and zeroes the rest. */
struct cfi_table {
	/* Fills in an empty rule, from memory alone: it runs on the collector. */
	void (*read)(struct cfi_table *table, uint64_t offset, struct cfi_row_builder *rule);
	/* Optional. The same from the code itself, for an instruction's first byte. */
	void (*infer)(struct cfi_table *table, uint64_t offset, struct cfi_row_builder *rule);
	void (*destroy)(struct cfi_table *table);

	struct idmap by_offset, by_content; /* both lead to kept rules; the second owns them */
};

/* The rule at an offset in the file. It lasts until the table is next asked. */
const struct cfi_row *cfi_table_find(struct cfi_table *table, uint64_t offset);
/*
 * The same for an instruction that is about to run and has no rule. Of the caller's registers it
 * is right about the stack pointer, the frame pointer and the return address alone.
 */
const struct cfi_row *cfi_table_infer(struct cfi_table *table, uint64_t offset);
/* NULL is allowed. */
void cfi_table_destroy(struct cfi_table *table);
