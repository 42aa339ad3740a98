/* One function's instructions and source lines. It holds no figures: queries supply those. */
#pragma once

#include "core/base/array.h"

struct listing_line {
	const char *file; /* the listing's own */
	unsigned number;
	char *text;	     /* NULL if the source cannot be shown */
	const char *inlined; /* the inlined function that it belongs to, demangled; or NULL */
};

struct listing_instruction {
	uint64_t address;
	uint8_t size;
	int32_t line; /* index into lines, or -1 */
	char *text;   /* with the target of a call or jump named */
};

struct listing {
	/* In reading order: the function's own source, then what was inlined into it. */
	ARRAY(struct listing_line) lines;
	ARRAY(struct listing_instruction) instructions; /* by address */
	char *remark; /* why there is no source, or no code; or NULL */
};

/* The instruction that holds the address, or NULL. */
const struct listing_instruction *listing_find(const struct listing *listing, uint64_t address);
void listing_destroy(struct listing *listing);
