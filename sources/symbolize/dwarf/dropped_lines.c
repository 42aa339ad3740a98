/*
 * A linker that discards a function leaves its rows in .debug_line, counting up from address 0.
 * libdw sorts a unit's rows together, so they would mix with those of the code that was kept.
 */
#include "sources/symbolize/dwarf/dwarf_file.h"

#include "sources/symbolize/elf/eh_encoding.h"

#include <dwarf.h>

/* A line number program, with as much of its header as is needed to skip instructions. */
struct line_program {
	struct cursor code;
	uint8_t opcode_base;
	const uint8_t *operand_counts; /* from opcode 1 on */
};

/* Moves past one program. Its code is empty if the header is not understood. */
static struct line_program next_program(struct cursor *section)
{
	const uint32_t length = cursor_u32(section);
	const bool wide = length == DWARF3_LENGTH_64_BIT;
	struct cursor table = cursor_slice(section, wide ? cursor_u64(section) : length);
	const uint16_t version = cursor_u16(&table);

	/* address_size and segment_selector_size */
	cursor_bytes(&table, version >= 5 ? 2 : 0);

	struct cursor header = cursor_slice(&table, wide ? cursor_u64(&table) : cursor_u32(&table));

	/* minimum_instruction_length to line_range */
	cursor_bytes(&header, version >= 4 ? 5 : 4);

	const uint8_t opcode_base = cursor_u8(&header);
	const uint8_t *operand_counts = cursor_bytes(&header, opcode_base - 1);

	if (version > 5 || !operand_counts || opcode_base <= DW_LNS_set_basic_block)
		return (struct line_program){};
	return (struct line_program){ table, opcode_base, operand_counts };
}

/* Moves past the next extended instruction, and returns it. */
static struct cursor next_extended(struct line_program *program)
{
	struct cursor *code = &program->code;

	for (uint8_t opcode; (opcode = cursor_u8(code));) {
		if (opcode == DW_LNS_fixed_advance_pc && opcode < program->opcode_base)
			cursor_u16(code);
		else if (opcode < program->opcode_base)
			for (unsigned left = program->operand_counts[opcode - 1]; left; left--)
				cursor_leb(code, false);
	}
	return cursor_slice(code, cursor_leb(code, false));
}

/* Moves past one sequence, and returns its lowest address; UINT64_MAX if it has none, or no end. */
static uint64_t next_sequence(struct line_program *program)
{
	uint64_t start = UINT64_MAX;

	while (program->code.left && !program->code.failed) {
		struct cursor instruction = next_extended(program);
		const uint8_t opcode = cursor_u8(&instruction);

		if (opcode == DW_LNE_end_sequence)
			return start;
		if (opcode == DW_LNE_set_address) {
			const uint64_t address = instruction.left == sizeof(uint32_t)
							 ? cursor_u32(&instruction)
							 : cursor_u64(&instruction);

			start = MIN(start, address);
		}
	}
	return UINT64_MAX;
}

void dropped_lines_erase(uint8_t *section, size_t size, uint64_t code_start)
{
	for (struct cursor rest = cursor_over(section, size); rest.left && !rest.failed;) {
		struct line_program program = next_program(&rest);

		while (program.code.left && !program.code.failed) {
			const uint8_t *first = program.code.at;

			if (next_sequence(&program) < code_start)
				memset(section + (first - section), DW_LNS_set_basic_block,
				       program.code.at - first);
		}
	}
}
