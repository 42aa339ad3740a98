/* libdw would want the whole section in memory, and only the first bytes of each entry matter. */
#include "sources/images/elf/extents.h"

#include "core/base/idmap.h"

#include <dwarf.h>

enum {
	HEAD_SIZE = 128,
	FORMAT_MASK = 0x0f,
	BASE_MASK = 0xf0,
};

/* The first bytes of an entry. */
struct head {
	struct cursor cursor;
	uint64_t end_address; /* of the cursor's bytes */
	bool wide;
};

static struct head head_at(struct window *window, uint64_t position, uint64_t address, bool wide)
{
	const struct cursor cursor = window_at(window, position, HEAD_SIZE);

	return (struct head){ cursor, address + position + cursor.left, wide };
}

static uint64_t read_leb(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		const uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return is_signed && byte & 0x40 ? value | ~UINT64_C(0x7f) << shift : value;
	}
	cursor->failed = true;
	return 0;
}

static uint64_t read_number(struct head *head, uint8_t encoding)
{
	struct cursor *cursor = &head->cursor;

	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_absptr:
		return head->wide ? cursor_u64(cursor) : cursor_u32(cursor);
	case DW_EH_PE_uleb128:
	case DW_EH_PE_sleb128:
		return read_leb(cursor, encoding & DW_EH_PE_signed);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	default:
		cursor->failed = true;
		return 0;
	}
}

static uint64_t read_address(struct head *head, uint8_t encoding)
{
	const uint64_t here = head->end_address - head->cursor.left;
	uint64_t address = read_number(head, encoding);

	/* Linkers leave a zero in the entries of functions that they discarded. */
	if ((encoding & BASE_MASK) == DW_EH_PE_pcrel && address)
		address += here;
	else if ((encoding & BASE_MASK) != DW_EH_PE_absptr)
		return 0;
	return head->wide ? address : (uint32_t)address;
}

/* How the entries that refer to this common one write their addresses. */
static uint8_t read_encoding(struct head *head)
{
	struct cursor *cursor = &head->cursor;
	const uint8_t version = cursor_u8(cursor);
	const char *letters = cursor_text(cursor);

	if (!letters || *letters != 'z')
		return letters && !*letters ? DW_EH_PE_absptr : DW_EH_PE_omit;
	read_leb(cursor, false); /* the alignment of code */
	read_leb(cursor, true);	 /* and of data */
	if (version == 1)	 /* the return address's register */
		cursor_u8(cursor);
	else
		read_leb(cursor, false);
	read_leb(cursor, false); /* the size of what the letters announce */
	while (*++letters && *letters != 'R') {
		if (*letters == 'P')
			read_number(head, cursor_u8(cursor));
		else if (*letters == 'L')
			cursor_u8(cursor);
	}
	const uint8_t encoding = *letters ? cursor_u8(cursor) : DW_EH_PE_absptr;

	return cursor->failed ? DW_EH_PE_omit : encoding;
}

static bool add_extent(struct symtab *table, struct head *head, uint8_t encoding)
{
	const uint64_t start = read_address(head, encoding), size = read_number(head, encoding);

	if (head->cursor.failed || !start || !size || symtab_has_start(table, start))
		return true;
	return symtab_add(table, &(struct new_symbol){ .start = start, .size = size });
}

void extents_read(struct symtab *table, struct window *frames, uint64_t address, bool wide)
{
	struct idmap encodings = {};

	for (uint64_t position = 0; position < frames->size;) {
		struct head head = head_at(frames, position, address, wide);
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
	struct head head = head_at(header, 0, address, wide);
	const uint8_t *fields = cursor_bytes(&head.cursor, 4); /* the version and three encodings */

	return fields && fields[0] == 1 ? read_address(&head, fields[1]) : 0;
}
