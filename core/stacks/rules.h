/* How to get from a frame to its caller's, for each address of one DSO. */
#pragma once

#include "core/base/idmap.h"
#include "core/record.h"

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
enum step_kind {
	STEP_SET_BASE, /* pops the base, which is also the caller's stack pointer */
	STEP_SET,      /* pops the caller's register */
	STEP_RESTORE,  /* the caller's register was saved at base + operand */

	STEP_CONSTANT, /* pushes operand */
	STEP_REGISTER, /* pushes register + operand */
	STEP_BASE,     /* pushes base + operand */
	STEP_COPY,     /* pushes the value that lies operand places below the top */
	STEP_UNKNOWN,  /* pushes a value that cannot be had */
	STEP_LOAD,     /* replaces an address with the word there */
	STEP_DROP,

	/* These replace two values with one. */
	STEP_ADD,
	STEP_SUBTRACT,
	STEP_MULTIPLY,
	STEP_AND,
	STEP_OR,
	STEP_SHIFT_LEFT,
	STEP_SHIFT_RIGHT,
	STEP_AT_LEAST,
	STEP_LESS,
};

struct rule_step {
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

struct rule_draft {
	enum frame_kind kind;
	uint32_t step_count;
	struct rule_step steps[RULE_STEP_LIMIT];
};

/* A rule that outgrows its room ends early, and so leaves the return address unknown. */
static inline void rule_add(struct rule_draft *rule, enum step_kind kind, unsigned reg,
			    int32_t operand)
{
	if (rule->step_count < RULE_STEP_LIMIT)
		rule->steps[rule->step_count++] = (struct rule_step){ kind, reg, operand };
}

struct frame_rule {
	enum frame_kind kind;
	uint32_t step_count;
	struct rule_step steps[];
};

/* Its maker sets the functions and zeroes the rest. */
struct rule_table {
	/* Fills in an empty rule, from memory alone: it runs on the collector. */
	void (*read)(struct rule_table *table, uint64_t offset, struct rule_draft *rule);
	/* Optional. The same from the code itself, for an instruction's first byte. */
	void (*infer)(struct rule_table *table, uint64_t offset, struct rule_draft *rule);
	void (*destroy)(struct rule_table *table);

	struct idmap by_offset, by_content; /* both lead to kept rules; the second owns them */
};

/* The rule at an offset in the file. It lasts until the table is next asked. */
const struct frame_rule *rule_table_find(struct rule_table *table, uint64_t offset);
/*
 * The same for an instruction that is about to run and has no rule. Of the caller's registers it
 * is right about the stack pointer, the frame pointer and the return address alone.
 */
const struct frame_rule *rule_table_infer(struct rule_table *table, uint64_t offset);
/* NULL is allowed. */
void rule_table_destroy(struct rule_table *table);
