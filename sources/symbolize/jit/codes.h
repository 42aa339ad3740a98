/* The pieces of code that one process has generated, as they become known. */
#pragma once

#include "core/symbols/builder.h"

/* That many pieces had been announced by that time, and the last of them no sooner than since. */
struct codes_mark {
	size_t count;
	uint64_t since, by;
};

/* A zeroed one is empty. */
struct codes {
	struct symtab *settled; /* finished; or NULL */
	struct symtab *growing; /* those and the newer ones; NULL if there are none */
	size_t count;		/* of all that were ever added */
	ARRAY(struct codes_mark) marks;
	uint64_t largest; /* the size of the largest piece that was added */
	bool all_inherited, full;
};

/*
 * Fills empty codes with what the other, which it settles, had at the time of a fork: 0 if that is
 * unknown. Names that are added later win.
 */
void codes_inherit(struct codes *codes, struct codes *from, uint64_t forked);
/* After a file has been read: all that it added was announced by then, the last no sooner than
 * since. */
void codes_mark(struct codes *codes, uint64_t since, uint64_t by);
void codes_add(struct codes *codes, const struct new_symbol *symbol);
/* Whether the settled table ends with this very code at its address. */
bool codes_have(const struct codes *codes, const struct new_symbol *symbol);
/* Makes a finished table of all that was added. It is borrowed, and NULL if nothing was. */
struct symtab *codes_settle(struct codes *codes);
void codes_deinit(struct codes *codes);
