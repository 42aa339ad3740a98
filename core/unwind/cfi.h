/* Call frame information: for each address of a DSO, how to recover the caller's registers. */
#pragma once

#include "core/base/idmap.h"
#include "core/model/record.h"

/* Registers have their DWARF numbers. The return address takes one that no supported ABI uses. */
enum {
	RETURN_ADDRESS = REGISTER_LIMIT,
	CFI_OP_LIMIT = 160,
};

_Static_assert(RETURN_ADDRESS < 64, "sets of registers are 64-bit masks");

struct abi_registers {
	uint8_t word_size, stack_pointer, frame_pointer;
	uint8_t link; /* the link register; 0 if calls push the return address */
};

const struct abi_registers *abi_registers(enum user_abi abi);

/*
 * A CFI row is a program for a small stack machine with no jumps. It reads the registers of one
 * frame and sets those of its caller. The CFA is the stack pointer as it was before the call.
 */
enum cfi_opcode {
	CFI_SET_CFA, /* pops the CFA, which is also the caller's stack pointer */
	CFI_SET,     /* pops the caller's register */
	CFI_RESTORE, /* the caller's register was saved at CFA + operand */

	CFI_CONSTANT, /* pushes operand */
	CFI_REGISTER, /* pushes register + operand */
	CFI_CFA,      /* pushes CFA + operand */
	CFI_PICK,     /* pushes the value that lies operand places below the top */
	CFI_UNKNOWN,  /* pushes an unknown value */
	CFI_DEREF,    /* replaces an address with the word there */
	CFI_DROP,

	/* These replace two values with one. */
	CFI_ADD,
	CFI_SUBTRACT,
	CFI_MULTIPLY,
	CFI_AND,
	CFI_OR,
	CFI_SHIFT_LEFT,
	CFI_SHIFT_RIGHT,
	CFI_GREATER_EQUAL,
	CFI_LESS,
};

struct cfi_op {
	uint16_t opcode, reg;
	int32_t operand;
};

enum cfi_frame_kind {
	FRAME_NO_CFI, /* only the frame pointer can lead to the caller */
	FRAME_PLAIN,
	FRAME_WITH_RECORD, /* has CFI, and is also in the frame-pointer chain */
	FRAME_SIGNAL,	   /* its caller was interrupted, and made no call */
	FRAME_PLT,	   /* has no frame, but may have pushed a word or two */
	FRAME_TRAMPOLINE,  /* has no ops: it only aligns the stack and makes a call */
	FRAME_RUNTIME,	   /* has no ops: a language runtime finds its caller */

	/* Go's assembly. The ops hold only while the stack pointer is on the stack of its entry. */
	FRAME_SWITCHES_STACK,
	FRAME_LEAVES_GOROUTINE, /* makes its call on the thread's system stack */
	FRAME_CALLBACK,		/* is called from C, and makes its call on the goroutine's stack */

	FRAME_ENTRY_STUB, /* what a coroutine's first function returns to, with no call before it */
	FRAME_OUTERMOST,  /* the thread's entry point */
};

struct cfi_row_builder {
	enum cfi_frame_kind kind;
	bool inferred; /* from instructions: it recovers only the stack and frame pointers */
	uint32_t op_count;
	struct cfi_op ops[CFI_OP_LIMIT];
};

/* A row with too many ops is truncated, which leaves the return address unknown. */
static inline void cfi_add_op(struct cfi_row_builder *row, enum cfi_opcode opcode, unsigned reg,
			      int32_t operand)
{
	if (row->op_count < CFI_OP_LIMIT)
		row->ops[row->op_count++] = (struct cfi_op){ opcode, reg, operand };
}

/* The usual start of a row: CFA = register + offset. */
static inline void cfi_add_cfa(struct cfi_row_builder *row, unsigned reg, int32_t offset)
{
	cfi_add_op(row, CFI_REGISTER, reg, offset);
	cfi_add_op(row, CFI_SET_CFA, 0, 0);
}

/* The return address is still in a register. */
static inline void cfi_add_return_register(struct cfi_row_builder *row, unsigned reg)
{
	cfi_add_op(row, CFI_REGISTER, reg, 0);
	cfi_add_op(row, CFI_SET, RETURN_ADDRESS, 0);
}

struct cfi_row {
	enum cfi_frame_kind kind;
	bool inferred;
	uint32_t op_count;
	struct cfi_op ops[];
};

/* A cache of rows over a CFI reader. The reader sets the functions and zeroes the rest. */
struct cfi_table {
	/* Fills in an empty row. It runs on the collector, so it must do no I/O. */
	void (*read)(struct cfi_table *table, uint64_t offset, struct cfi_row_builder *row);
	void (*destroy)(struct cfi_table *table);

	struct idmap by_offset, by_content; /* both point to rows; by_content owns them */
};

/* The row for a file offset. Valid until the next lookup in this table. */
const struct cfi_row *cfi_table_find(struct cfi_table *table, uint64_t offset);
/* NULL is allowed. */
void cfi_table_destroy(struct cfi_table *table);

/* What was copied of a thread's stacks. */
struct stack_dump {
	const struct abi_registers *abi;
	const struct stack_range *ranges;
	size_t range_count;
};

/* False if the word is outside the dump. */
bool stack_dump_read(const struct stack_dump *stack, uint64_t address, uint64_t *word);

/* The registers of one frame. */
struct register_state {
	uint64_t known; /* a bit for each register */
	uint64_t values[RETURN_ADDRESS + 1];
};

static inline bool register_known(const struct register_state *regs, unsigned reg)
{
	return regs->known >> reg & 1;
}

static inline void register_set(struct register_state *regs, unsigned reg, uint64_t value)
{
	regs->values[reg] = value;
	regs->known |= UINT64_C(1) << reg;
}

/* Recovers as many of the caller's registers as it can, which may be none. */
void cfi_row_evaluate(const struct cfi_row *row, const struct register_state *regs,
		      const struct stack_dump *stack, struct register_state *caller);
