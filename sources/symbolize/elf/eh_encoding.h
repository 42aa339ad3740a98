/* Reads the DW_EH_PE_* encodings of numbers and addresses in .eh_frame. */
#pragma once

#include "core/base/cursor.h"

struct eh_cursor {
	struct cursor cursor;
	uint64_t end_address; /* the address at which the cursor's bytes end */
	bool wide;	      /* addresses have 64 bits */
};

uint64_t cursor_leb(struct cursor *cursor, bool is_signed);
/* Uses only the encoding's format, not its base. */
uint64_t eh_read_number(struct eh_cursor *from, uint8_t encoding);
/* 0 if the linker discarded the function, or if the encoding's base is not supported. */
uint64_t eh_read_address(struct eh_cursor *from, uint8_t encoding);
