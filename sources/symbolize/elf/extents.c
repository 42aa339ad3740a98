/* libdw would want the whole section in memory, and only the first bytes of each entry matter. */
#include "sources/symbolize/elf/extents.h"

#include "core/base/idmap.h"
#include "sources/symbolize/elf/eh_encoding.h"

#include <dwarf.h>

enum {
	HEAD_SIZE = 128
};

/* The first bytes of an entry. */
static struct encoded head_at(struct window *window, uint64_t position, uint64_t address, bool wide)
{
	const struct cursor cursor = window_at(window, position, HEAD_SIZE);

	return (struct encoded){ cursor, address + position + cursor.left, wide };
}

/* How the entries that refer to this common one write their addresses. */
static uint8_t read_encoding(struct encoded *head)
{
	struct cursor *cursor = &head->cursor;
	const uint8_t version = cursor_u8(cursor);
	const char *letters = cursor_text(cursor);

	if (!letters || *letters != 'z')
		return letters && !*letters ? DW_EH_PE_absptr : DW_EH_PE_omit;
	cursor_leb(cursor, false); /* the alignment of code */
	cursor_leb(cursor, true);  /* and of data */
	if (version == 1)	   /* the return address's register */
		cursor_u8(cursor);
	else
		cursor_leb(cursor, false);
	cursor_leb(cursor, false); /* the size of what the letters announce */
	while (*++letters && *letters != 'R') {
		if (*letters == 'P')
			encoded_number(head, cursor_u8(cursor));
		else if (*letters == 'L')
			cursor_u8(cursor);
	}
	const uint8_t encoding = *letters ? cursor_u8(cursor) : DW_EH_PE_absptr;

	return cursor->failed ? DW_EH_PE_omit : encoding;
}

static bool add_extent(struct symtab *table, struct encoded *head, uint8_t encoding)
{
	const uint64_t start = encoded_address(head, encoding),
		       size = encoded_number(head, encoding);

	if (head->cursor.failed || !start || !size || symtab_has_start(table, start))
		return true;
	return symtab_add(table, &(struct new_symbol){ .start = start, .size = size });
}

void extents_read(struct symtab *table, struct window *frames, uint64_t address, bool wide)
{
	struct idmap encodings = {};

	for (uint64_t position = 0; position < frames->size;) {
		struct encoded head = head_at(frames, position, address, wide);
		const uint32_t length = cursor_u32(&head.cursor), back = cursor_u32(&head.cursor);
		const uint64_t body = position + sizeof(length);

		if (head.cursor.failed || length < sizeof(back))
			break;
		if (back) {
			const struct idmap_entry *common = idmap_find(&encodings, body - back);

			if (common && !add_extent(table, &head, common->number))
				break;
		} else {
			idmap_put(&encodings, position)->number = read_encoding(&head);
		}
		position = body + length;
	}
	idmap_deinit(&encodings);
}

uint64_t extents_locate(struct window *header, uint64_t address, bool wide)
{
	struct encoded head = head_at(header, 0, address, wide);
	const uint8_t *fields = cursor_bytes(&head.cursor, 4); /* the version and three encodings */

	return fields && fields[0] == 1 ? encoded_address(&head, fields[1]) : 0;
}
