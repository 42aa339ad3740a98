/* Where in the source each instruction of a function comes from. */
#pragma once

#include "core/symbols/listing.h"
#include "sources/symbolize/dwarf/debug_info.h"

struct origin {
	struct source_place place; /* with no file if that is not known */
	struct source_place call;  /* for inlined code: the call in the function's own source */
	const char *inlined;	   /* the innermost inlined function, from the listing's names */
};

struct origins {
	Dwarf_Die unit;
	struct source_place declaration; /* or, with no entry for the function, its first line */
	struct origin *of;		 /* one for each instruction; to be freed */
};

/* False if no unit holds the listing's code. */
bool origins_find(struct origins *origins, struct debug_info *info, struct listing *listing);
