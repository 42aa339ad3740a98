/* The numbers and addresses of unwind tables, in the encodings that DW_EH_PE_* name. */
#pragma once

#include "core/base/cursor.h"

struct encoded {
	struct cursor cursor;
	uint64_t end_address; /* of the cursor's bytes */
	bool wide;	      /* addresses have 64 bits */
};

uint64_t cursor_leb(struct cursor *cursor, bool is_signed);
/* Heeds only the encoding's format. */
uint64_t encoded_number(struct encoded *from, uint8_t encoding);
/* 0 for one that was discarded, or is relative to something unknown. */
uint64_t encoded_address(struct encoded *from, uint8_t encoding);
