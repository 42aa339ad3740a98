/*
 * Names that stay in their file. They are most of a large table's cost, and few are ever needed, so
 * such a table starts with only its extents and gains the names of the functions that are sampled.
 * One thread supplies them, while any may read the table.
 */
#pragma once

#include "core/base/idmap.h"
#include "core/symbols/symbols.h"

struct read_name {
	bool old_version; /* as in new_symbol */
	char text[];
};

/*
 * If the function at the address still lacks its name, adds as keys the places of all that it goes
 * by, and returns true.
 */
bool symtab_want_name(const struct symtab *table, uint64_t address, struct idmap *places);
/* Names it by the best of those. Each place points to a read_name, or to NULL if there is none. */
void symtab_supply_name(struct symtab *table, uint64_t address, const struct idmap *places);
/* The file is out of reach: from now on a function whose name is unread counts as having none. */
void symtab_give_up_names(struct symtab *table);
