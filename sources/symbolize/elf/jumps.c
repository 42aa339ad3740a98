#include "sources/symbolize/elf/jumps.h"

enum {
	EXPORT_LIMIT = 256,
	STUB_SIZE_LIMIT = 48, /* enough to shuffle arguments, but not to do any work */
};

struct tail_call {
	struct symbol from, to;
};

/* Where the function's last instruction jumps to; or 0. */
static uint64_t jump_target(const struct layout *layout, const struct symbol *function)
{
	const int machine = layout->header.e_machine;
	const bool x86 = machine == EM_X86_64 || machine == EM_386;
	const size_t size = x86 ? 5 : 4;

	if (function->end - function->start > STUB_SIZE_LIMIT ||
	    function->end - function->start < size)
		return 0;

	autowindow struct window window = layout_window_at(layout, function->end - size);
	struct cursor code = window_at(&window, 0, size);

	if (x86)
		return cursor_u8(&code) == 0xe9 ? function->end + (int32_t)cursor_u32(&code) : 0;

	const uint32_t instruction = cursor_u32(&code);

	return machine == EM_AARCH64 && instruction >> 26 == 5
		       ? function->end - size + (int32_t)(instruction << 6) / 16
		       : 0;
}

void jumps_follow(struct symtab *table, const struct layout *layout)
{
	autowindow struct window exports = layout_window(layout, layout_typed(layout, SHT_DYNSYM));
	ARRAY(struct tail_call) jumps = {};
	GElf_Sym symbol;

	for (uint64_t i = 1; i < EXPORT_LIMIT && layout_symbol(layout, &exports, i, &symbol); i++) {
		struct tail_call jump;

		if (!symtab_find(table, symbol.st_value, 0, &jump.from) || !jump.from.name)
			continue;

		const uint64_t target = jump_target(layout, &jump.from);

		if (symtab_find(table, target, 0, &jump.to) && !jump.to.name &&
		    jump.to.start == target)
			array_push(&jumps, jump);
	}
	array_each(jump, &jumps) {
		bool skip = false;

		/* Skips a helper that two exports share, and aliases of an earlier export. */
		array_each(other, &jumps)
			skip |= other->to.start == jump->to.start &&
				(other < jump || other->from.start != jump->from.start);
		if (!skip)
			symtab_add(table, &(struct new_symbol){
						  jump->to.start, jump->to.end - jump->to.start,
						  jump->from.name, .binding = BINDING_LOCAL });
	}
	array_free(&jumps);
	symtab_finish(table);
}
