#include "sources/symbolize/elf/eh_encoding.h"

#include <dwarf.h>

enum {
	FORMAT_MASK = 0x0f,
	BASE_MASK = 0xf0,
};

uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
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

uint64_t eh_read_number(struct eh_cursor *from, uint8_t encoding)
{
	struct cursor *cursor = &from->cursor;

	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_absptr:
		return from->wide ? cursor_u64(cursor) : cursor_u32(cursor);
	case DW_EH_PE_uleb128:
	case DW_EH_PE_sleb128:
		return cursor_leb(cursor, encoding & DW_EH_PE_signed);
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

uint64_t eh_read_address(struct eh_cursor *from, uint8_t encoding)
{
	const uint64_t here = from->end_address - from->cursor.left;
	uint64_t address = eh_read_number(from, encoding);

	/* Linkers leave a zero in the FDEs of functions that they discarded. */
	if ((encoding & BASE_MASK) == DW_EH_PE_pcrel && address)
		address += here;
	else if ((encoding & BASE_MASK) != DW_EH_PE_absptr)
		return 0;
	return from->wide ? address : (uint32_t)address;
}
