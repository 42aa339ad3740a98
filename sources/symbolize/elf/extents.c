/* libdw would need the whole section in memory, and only the first bytes of each entry matter. */
#include "sources/symbolize/elf/extents.h"

#include "core/base/idmap.h"
#include "sources/symbolize/elf/eh_encoding.h"

#include <dwarf.h>

enum {
	HEAD_SIZE = 128
};

/* The first bytes of a CIE or FDE. */
static struct eh_cursor head_at(struct file_window *window, uint64_t position, uint64_t address,
				bool wide)
{
	const struct cursor cursor = window_at(window, position, HEAD_SIZE);

	return (struct eh_cursor){ cursor, address + position + cursor.left, wide };
}

/* Reads a CIE for the encoding of its FDEs' addresses. */
static uint8_t read_encoding(struct eh_cursor *head)
{
	struct cursor *cursor = &head->cursor;
	const uint8_t version = cursor_u8(cursor);
	const char *augmentation = cursor_text(cursor);

	if (!augmentation || *augmentation != 'z')
		return augmentation && !*augmentation ? DW_EH_PE_absptr : DW_EH_PE_omit;
	cursor_leb(cursor, false); /* code alignment */
	cursor_leb(cursor, true);  /* data alignment */
	if (version == 1)	   /* return address register */
		cursor_u8(cursor);
	else
		cursor_leb(cursor, false);
	cursor_leb(cursor, false); /* size of the augmentation data */
	while (*++augmentation && *augmentation != 'R') {
		if (*augmentation == 'P')
			eh_read_number(head, cursor_u8(cursor));
		else if (*augmentation == 'L')
			cursor_u8(cursor);
	}
	const uint8_t encoding = *augmentation ? cursor_u8(cursor) : DW_EH_PE_absptr;

	return cursor->failed ? DW_EH_PE_omit : encoding;
}

static bool add_extent(struct symtab *table, struct eh_cursor *head, uint8_t encoding)
{
	const uint64_t start = eh_read_address(head, encoding),
		       size = eh_read_number(head, encoding);

	if (head->cursor.failed || !start || !size || symtab_has_start(table, start))
		return true;
	return symtab_add(table, &(struct new_symbol){ .start = start, .size = size });
}

void extents_read(struct symtab *table, struct file_window *frames, uint64_t address, bool wide)
{
	struct idmap encodings = {};

	for (uint64_t position = 0; position < frames->size;) {
		struct eh_cursor head = head_at(frames, position, address, wide);
		const uint32_t length = cursor_u32(&head.cursor),
			       cie_pointer = cursor_u32(&head.cursor);
		const uint64_t body = position + sizeof(length);

		if (head.cursor.failed || length < sizeof(cie_pointer))
			break;
		if (cie_pointer) {
			const struct idmap_entry *cie = idmap_find(&encodings, body - cie_pointer);

			if (cie && !add_extent(table, &head, cie->number))
				break;
		} else {
			idmap_put(&encodings, position)->number = read_encoding(&head);
		}
		position = body + length;
	}
	idmap_deinit(&encodings);
}

uint64_t extents_locate(struct file_window *header, uint64_t address, bool wide)
{
	struct eh_cursor head = head_at(header, 0, address, wide);
	const uint8_t *fields = cursor_bytes(&head.cursor, 4); /* the version and three encodings */

	return fields && fields[0] == 1 ? eh_read_address(&head, fields[1]) : 0;
}
