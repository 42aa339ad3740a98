#include "sources/symbolize/hotspot/debug_info.h"

enum {
	NUMBER_SIZE_LIMIT = 5,
	FIRST_HIGH_BYTE = 192,
	DIGIT_BITS = 6,
	WIDE_PAIR = 0xff,
	LINE_BITS = 3,
};

/* UNSIGNED5: a low byte ends the number. From JDK 20 on no byte is 0, and each stands for one less.
 */
static uint32_t read_number(struct cursor *bytes, unsigned version)
{
	const unsigned excluded = version >= 20;
	uint32_t sum = 0;

	for (unsigned i = 0; i < NUMBER_SIZE_LIMIT; i++) {
		const uint32_t byte = cursor_u8(bytes);

		sum += (byte - excluded) << DIGIT_BITS * i;
		if (byte < FIRST_HIGH_BYTE)
			break;
	}
	return sum;
}

/* The sign is the lowest bit. The result is in two's complement. */
static uint32_t read_signed(struct cursor *bytes, unsigned version)
{
	const uint32_t number = read_number(bytes, version);

	return number >> 1 ^ -(number & 1);
}

static int compare_entries(const void *a, const void *b)
{
	const struct line_entry *x = a, *y = b;

	return COMPARE(x->bci, y->bci) ?: COMPARE(x->line, y->line);
}

struct java_lines line_table_decode(struct cursor bytes, unsigned version)
{
	struct java_lines table = {};
	struct line_entry entry = {};

	for (uint8_t pair; (pair = cursor_u8(&bytes));) {
		entry.bci +=
			pair == WIDE_PAIR ? read_signed(&bytes, version) : pair / (1U << LINE_BITS);
		entry.line +=
			pair == WIDE_PAIR ? read_signed(&bytes, version) : pair % (1U << LINE_BITS);
		table.first_line =
			table.entries.count ? MIN(table.first_line, entry.line) : entry.line;
		table.last_line = MAX(table.last_line, entry.line);
		array_push(&table.entries, entry);
	}
	if (bytes.failed) {
		array_free(&table.entries);
		return (struct java_lines){};
	}
	array_sort(&table.entries, compare_entries);
	return table;
}

uint32_t line_table_find(const struct java_lines *table, int32_t bci)
{
	size_t low = 0, high = table->entries.count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (table->entries.items[middle].bci <= MAX(bci, 0))
			low = middle + 1;
		else
			high = middle;
	}
	return low ? table->entries.items[low - 1].line : 0;
}

/* The first at or after the offset. */
static size_t search(const struct nmethod_info *info, uint32_t offset)
{
	size_t low = 0, high = info->pc_desc_count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (info->pc_descs[middle].offset < (int64_t)offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint32_t debug_info_scope_at(const struct nmethod_info *info, uint32_t offset)
{
	const size_t index = search(info, offset);

	return index < info->pc_desc_count && info->pc_descs[index].offset == (int64_t)offset
		       ? info->pc_descs[index].scope
		       : 0;
}

const struct pc_desc *debug_info_previous(const struct nmethod_info *info, uint32_t offset)
{
	const size_t index = search(info, offset);

	return index && info->pc_descs[index - 1].scope ? &info->pc_descs[index - 1] : NULL;
}

bool debug_info_scope(const struct nmethod_info *info, unsigned version, uint32_t offset,
		      struct scope_desc *scope)
{
	struct cursor bytes = cursor_over(info->scopes, info->scopes_size);

	cursor_bytes(&bytes, offset);
	scope->caller = read_number(&bytes, version);

	const uint32_t index = read_number(&bytes, version) - 1;

	scope->bci = (int32_t)(read_number(&bytes, version) - 1);
	/* A scope is written after its caller's, so no chain of them is endless. */
	if (bytes.failed || index >= info->metadata_count || scope->caller >= offset)
		return false;
	scope->method = info->metadata[index];
	return true;
}

void debug_info_deinit(struct nmethod_info *info)
{
	free(info->pc_descs);
	free(info->scopes);
	free(info->metadata);
}
