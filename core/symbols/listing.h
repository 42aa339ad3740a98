/* One function's instructions and source lines. It holds no figures: queries supply those. */
#pragma once

#include "core/base/stringset.h"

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
	/* The line of the function's own source: for inlined code, that of the call. Or -1. */
	int32_t own_line;
	char *text; /* with the target of a call or jump named */
};

struct listing {
	/* In reading order: the function's own source, then what was inlined into it. */
	ARRAY(struct listing_line) lines;
	ARRAY(struct listing_instruction) instructions; /* by address */
	char *remark;		/* what is missing or doubtful, and why; or NULL */
	struct stringset names; /* of files and inlined functions */
};

/* The index of the first instruction that ends after the address; their count if none does. */
size_t listing_seek(const struct listing *listing, uint64_t address);
/* The instruction that holds the address, or NULL. */
const struct listing_instruction *listing_find(const struct listing *listing, uint64_t address);
/* Adds to the remark. */
void listing_remark(struct listing *listing, const char *format, ...) PRINTF_LIKE(2, 3);
/* NULL is allowed. */
void listing_destroy(struct listing *listing);
