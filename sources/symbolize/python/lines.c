#include "sources/symbolize/python/lines.h"

#include "sources/bpf/python_types.h"

/* From CPython's InternalDocs/code_objects.md and Objects/lnotab_notes.txt. */
enum {
	NO_LINE_DELTA = -128, /* in 3.10 */
	ENTRY_START = 0x80,
	FORM_SHIFT = 3,
	FORM_MASK = 0xf,
	LENGTH_MASK = 7,
	FORM_ONE_LINE = 10, /* and the next two, for a delta of 1 and 2 */
	FORM_NO_COLUMNS = 13,
	FORM_NO_LOCATION = 15,
	VARINT_BITS = 6,
	VARINT_CONTINUES = 1 << VARINT_BITS,
};

static void add_span(struct python_lines *lines, uint32_t length, uint32_t line)
{
	const size_t count = lines->spans.count;
	const uint32_t start = count ? lines->spans.items[count - 1].end : 0;

	if (!length)
		return;
	if (line > INT32_MAX)
		line = 0;
	lines->last_line = MAX(lines->last_line, line);
	if (count && lines->spans.items[count - 1].line == line)
		lines->spans.count--;
	array_push(&lines->spans, (struct python_line_span){ start + length, line });
}

/* Each pair says how far the current line goes on, and then how it changes. */
static void decode_3_9(struct python_lines *lines, struct cursor table, uint32_t line)
{
	const bool is_whole = table.left < PYTHON_LINE_TABLE_LIMIT;

	while (table.left >= 2) {
		add_span(lines, cursor_u8(&table), line);
		line += (int8_t)cursor_u8(&table);
	}
	if (is_whole)
		add_span(lines, INT32_MAX, line);
}

static void decode_3_10(struct python_lines *lines, struct cursor table, uint32_t line)
{
	while (table.left >= 2) {
		const uint8_t length = cursor_u8(&table);
		const int8_t delta = (int8_t)cursor_u8(&table);

		line += delta == NO_LINE_DELTA ? 0 : delta;
		add_span(lines, length, line);
	}
}

static uint32_t read_signed_varint(struct cursor *table)
{
	uint32_t value = 0;
	uint8_t byte = VARINT_CONTINUES;

	for (unsigned shift = 0; shift < 32 && byte & VARINT_CONTINUES; shift += VARINT_BITS) {
		byte = cursor_u8(table);
		value |= (byte & (VARINT_CONTINUES - 1U)) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

static void decode_3_11(struct python_lines *lines, struct cursor table, uint32_t line)
{
	while (table.left) {
		const uint8_t first = cursor_u8(&table);
		const unsigned form = first >> FORM_SHIFT & FORM_MASK;

		if (!(first & ENTRY_START)) /* the columns of the entry before */
			continue;
		if (form >= FORM_NO_COLUMNS && form != FORM_NO_LOCATION)
			line += read_signed_varint(&table);
		else if (form >= FORM_ONE_LINE && form != FORM_NO_LOCATION)
			line += form - FORM_ONE_LINE;
		if (!table.failed)
			add_span(lines, ((first & LENGTH_MASK) + 1) * PYTHON_CODE_UNIT, line);
	}
}

struct python_lines python_lines_decode(struct cursor table, unsigned minor, uint32_t first_line)
{
	struct python_lines lines = {};

	(minor >= 11   ? decode_3_11
	 : minor == 10 ? decode_3_10
		       : decode_3_9)(&lines, table, first_line);
	array_trim(&lines.spans);
	return lines;
}

uint32_t python_lines_find(const struct python_lines *lines, uint32_t instruction)
{
	size_t low = 0, high = lines->spans.count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (lines->spans.items[middle].end <= instruction)
			low = middle + 1;
		else
			high = middle;
	}
	return low < lines->spans.count ? lines->spans.items[low].line : 0;
}
