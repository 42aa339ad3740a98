#include "sources/symbolize/v8/positions.h"

#include "sources/symbolize/elf/eh_encoding.h"

enum {
	IS_EXTERNAL = 1, /* a position in V8's own source */
	CHARACTER_SHIFT = 1,
	CHARACTER_MASK = (1 << 30) - 1,
	INLINING_SHIFT = 31,
	INLINING_MASK = (1 << 16) - 1,
	LAST_PREFIX = 1, /* the opcodes Wide and ExtraWide come first */
};

struct v8_position v8_position_decode(uint64_t bits)
{
	return (struct v8_position){ bits & IS_EXTERNAL ? 0
							: bits >> CHARACTER_SHIFT & CHARACTER_MASK,
				     bits >> INLINING_SHIFT & INLINING_MASK };
}

static uint64_t read_zigzag(struct cursor *table)
{
	const uint64_t value = cursor_leb(table, false);

	return value >> 1 ^ -(value & 1);
}

void v8_spans_add(v8_spans *spans, uint32_t offset, struct v8_position position)
{
	if (!spans->count ||
	    memcmp(&spans->items[spans->count - 1].position, &position, sizeof(position)) != 0)
		array_push(spans, (struct v8_span){ offset, position });
}

void v8_spans_decode(v8_spans *spans, struct cursor table)
{
	int64_t offset = -1; /* that of a function's entry, which its first bytecode follows */
	uint64_t bits = 0;

	while (table.left) {
		/* The sign says whether a statement starts here. */
		offset += (uint32_t)(cursor_leb(&table, false) >> 1);
		bits += read_zigzag(&table);
		if (table.failed || offset > UINT32_MAX)
			break;
		v8_spans_add(spans, MAX(offset, 0), v8_position_decode(bits));
	}
}

void v8_spans_of_baseline(v8_spans *spans, struct cursor table, struct cursor bytecode,
			  const v8_spans *of_bytecode, const struct v8_bytecode_sizes *sizes)
{
	const size_t length = bytecode.left;
	uint32_t pc = cursor_leb(&table, false); /* the prologue's size */

	while (table.left && bytecode.left) {
		v8_spans_add(spans, pc, v8_position_at(of_bytecode, length - bytecode.left));
		pc += cursor_leb(&table, false);

		const uint8_t first = cursor_u8(&bytecode);
		const uint8_t size = first > LAST_PREFIX
					     ? sizes->sizes[0][first]
					     : sizes->sizes[first + 1][cursor_u8(&bytecode)];

		cursor_bytes(&bytecode, size - 1);
	}
	if (table.left || table.failed || bytecode.left || bytecode.failed)
		spans->count = 0;
}

struct v8_position v8_position_at(const v8_spans *spans, uint32_t offset)
{
	const size_t count = array_bisect(span, spans, span->offset <= offset);

	return count ? spans->items[count - 1].position : (struct v8_position){};
}
