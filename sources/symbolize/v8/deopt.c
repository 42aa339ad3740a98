#include "sources/symbolize/v8/deopt.h"

#include "sources/symbolize/elf/eh_encoding.h"

enum {
	TAG_BITS = 2,
	LONG_TAG = 3, /* the mode follows; any other has its pc delta in the same byte */
	SHORT_DELTA_BITS = 6,
	SAFEPOINT_HEADER = 16,
};

/* Relocation modes, from that of a script offset. All of these carry data. */
enum {
	MODE_CONSTANT_POOL = -2,
	MODE_SCRIPT_OFFSET = 0,
	MODE_INLINING_ID = 1,
	MODE_REASON = 2,
	MODE_NODE_ID = 4,
};

static uint32_t read_bytes(struct cursor *cursor, unsigned count)
{
	uint64_t value = 0;

	cursor_copy(cursor, &value, count);
	return value;
}

void v8_exits_decode(v8_spans *exits, struct cursor relocations, const struct v8_layout *layout)
{
	autofree uint8_t *reversed = mem_resize(NULL, relocations.left, 1);
	struct cursor stream = cursor_over(reversed, relocations.left);
	uint32_t pc = 0, character = 0;

	for (size_t i = 0; i < relocations.left; i++) /* it is written from its end */
		reversed[i] = relocations.at[relocations.left - 1 - i];
	while (stream.left) {
		const uint8_t first = cursor_u8(&stream), rest = first >> TAG_BITS;

		if (first % (1 << TAG_BITS) != LONG_TAG) {
			pc += rest;
			continue;
		}
		if (rest == layout->pc_jump_mode) {
			pc += cursor_leb(&stream, false) << SHORT_DELTA_BITS;
			continue;
		}
		pc += cursor_u8(&stream);

		const int mode = rest - (int)layout->script_offset_mode;
		const bool has_data = mode >= MODE_CONSTANT_POOL && mode <= MODE_NODE_ID;
		const uint32_t data =
			read_bytes(&stream, mode == MODE_REASON ? 1 : has_data * sizeof(data));

		if (mode == MODE_SCRIPT_OFFSET)
			character = data + 1;
		if (mode == MODE_INLINING_ID && pc && !stream.failed)
			array_push(exits, (struct v8_span){ pc - 1, { character, data + 1 } });
	}
}

static void mark_calls(v8_spans *marks, struct cursor table, const v8_spans *exits,
		       const struct v8_layout *layout)
{
	struct cursor header = cursor_slice(&table, SAFEPOINT_HEADER);

	cursor_bytes(&header, layout->safepoint_count);

	const uint32_t count = cursor_u32(&header), widths = cursor_u32(&header);
	const bool has_exits = widths & 1;
	const unsigned registers = widths >> 1 & 7, pc_size = widths >> 4 & 7,
		       index = widths >> 7 & 7;

	for (uint32_t i = 0; has_exits && i < count && table.left; i++) {
		const uint32_t pc = read_bytes(&table, pc_size);

		cursor_bytes(&table, index);

		const uint32_t exit = read_bytes(&table, pc_size); /* plus one */

		cursor_bytes(&table, 1 + registers);
		if (exit && pc && !table.failed)
			array_push(marks,
				   (struct v8_span){ pc - 1, v8_position_at(exits, exit - 1) });
	}
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(((const struct v8_span *)a)->offset, ((const struct v8_span *)b)->offset);
}

/* Each mark reaches half way to its neighbours. */
static void spread(v8_spans *spans, v8_spans *marks)
{
	array_sort(marks, compare_offsets);
	spans->count = 0;
	array_each(mark, marks)
		v8_spans_add(spans,
			     mark == marks->items
				     ? 0
				     : mark->offset - (mark->offset - mark[-1].offset) / 2,
			     mark->position);
}

/* Slow paths lie apart, and end with a jump back to the code that they belong to. */
static void mark_slow_paths(v8_spans *marks, const struct code_ops *ops, const v8_spans *spans)
{
	const size_t count = marks->count;
	uint32_t start = 0;
	size_t next = 0;

	array_each(op, &ops->list) {
		if (op->kind < OP_JUMP)
			continue;

		const size_t first = next;
		const int64_t target = (int64_t)op->end + op->value;

		while (next < count && marks->items[next].offset < op->end)
			next++;
		if (next == first && op->kind == OP_JUMP && target > 0 && target < start) {
			array_push(marks,
				   (struct v8_span){ start, v8_position_at(spans, target - 1) });
			array_push(marks, (struct v8_span){ op->end - 1,
							    v8_position_at(spans, target - 1) });
		}
		start = op->end;
	}
}

void v8_spans_of_maglev(v8_spans *spans, struct cursor code, struct cursor safepoints,
			const v8_spans *exits, const struct v8_layout *layout)
{
	if (!exits->count || !code.left)
		return;

	const uint32_t body_size = exits->items->offset + 1, size = code.left;
	struct code_ops ops = {};
	v8_spans marks = {};

	while (code.left && ops.offset < body_size)
		code_ops_read(&ops, &code, layout->abi);
	array_each(op, &ops.list) {
		const int64_t target = (int64_t)op->end + op->value;

		if ((op->kind == OP_BRANCH || op->kind == OP_JUMP) && target >= body_size &&
		    target < size)
			array_push(&marks,
				   (struct v8_span){ op->end - 1, v8_position_at(exits, target) });
		else if (op->kind == OP_RETURN) /* only the compiled function has any */
			array_push(&marks, (struct v8_span){ .offset = op->end - 1 });
	}
	mark_calls(&marks, safepoints, exits, layout);
	spread(spans, &marks);
	mark_slow_paths(&marks, &ops, spans);
	spread(spans, &marks);
	array_free(&marks);
	array_free(&ops.list);
}
