/* A process chooses its registers, its stack and its CFI. Here the input is all three. */
#include "core/base/cursor.h"
#include "core/unwind/unwind.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

struct program {
	struct cfi_finder finder;
	struct cfi_table table;
	struct cursor input;
};

static void read_row(struct cfi_table *table, uint64_t offset UNUSED, struct cfi_row_builder *row)
{
	struct cursor *input = &CONTAINER_OF(table, struct program, table)->input;

	row->kind = cursor_u8(input) % (FRAME_OUTERMOST + 1);
	row->inferred = cursor_u8(input) % 8 == 0;
	for (unsigned count = cursor_u8(input) % 32; count; count--) {
		const uint8_t kind = cursor_u8(input), reg = cursor_u8(input);
		const int32_t operand = (int32_t)cursor_u32(input);

		cfi_add_op(row, kind % (CFI_LESS + 1), reg % (RETURN_ADDRESS + 1), operand);
	}
}

static void keep_table(struct cfi_table *table UNUSED)
{
}

static enum cfi_lookup find(struct cfi_finder *finder, uint64_t address, struct cfi_table **table,
			    uint64_t *offset)
{
	if (table) {
		*table = address & 16 ? NULL : &CONTAINER_OF(finder, struct program, finder)->table;
		*offset = address;
	}
	return address >> 32 ? CODE_UNMAPPED : CODE_MAPPED;
}

/* A runtime's tables are its process's, so it may give any registers. */
static bool find_any_caller(struct cfi_finder *finder, struct native_frame *frame UNUSED,
			    const struct register_state *regs, const struct stack_dump *dump,
			    struct register_state *caller)
{
	struct cursor *input = &CONTAINER_OF(finder, struct program, finder)->input;

	*caller = *regs;
	register_set(caller, RETURN_ADDRESS, cursor_u8(input));
	register_set(caller, dump->abi->stack_pointer, cursor_u8(input));
	return !input->failed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct program program = { { find, find_any_caller },
				   { .read = read_row, .destroy = keep_table },
				   cursor_over(data, size) };
	struct user_state user = { .ip = 1, .known = (UINT64_C(1) << REGISTER_LIMIT) - 1 };
	uint64_t callchain[8];
	static struct native_frame frames[STACK_DEPTH_LIMIT];
	const struct record_sample sample = { .user = &user,
					      .callchain = callchain,
					      .user_depth = COUNT_OF(callchain) };
	struct stack_range range = { .bytes = data, .size = size };
	size_t depth;

	user.abi = cursor_u8(&program.input) % (ABI_ARM64 + 1);
	for (size_t i = 0; i < COUNT_OF(user.registers); i++)
		user.registers[i] = cursor_u8(&program.input);
	user.goroutine_sp = cursor_u8(&program.input);
	for (size_t i = 0; i < COUNT_OF(callchain); i++)
		callchain[i] = cursor_u8(&program.input);
	range.start = user.registers[abi_registers(user.abi)->stack_pointer];
	user.ranges = &range;
	user.range_count = 1;
	unwind_user_stack(&sample, &program.finder, frames, &depth);
	assert(depth <= STACK_DEPTH_LIMIT);
	cfi_table_destroy(&program.table);
	return 0;
}
