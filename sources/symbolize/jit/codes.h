/* The pieces of code that one process has generated, as they become known. */
#pragma once

#include "core/symbols/builder.h"

/* A zeroed one is empty. */
struct codes {
	struct symtab *settled; /* finished; or NULL */
	struct symtab *growing; /* those and the newer ones; NULL if there are none */
	bool all_inherited, full;
};

/* Fills empty codes from the other, which it settles. Names that are added later win. */
void codes_inherit(struct codes *codes, struct codes *from);
void codes_add(struct codes *codes, const struct new_symbol *symbol);
/* Whether the settled table ends with this very code at its address. */
bool codes_have(const struct codes *codes, const struct new_symbol *symbol);
/* Makes a finished table of all that was added. It is borrowed, and NULL if nothing was. */
struct symtab *codes_settle(struct codes *codes);
void codes_deinit(struct codes *codes);
