/* .symtab and .dynsym. */
#pragma once

#include "core/symbols/builder.h"
#include "sources/images/elf/layout.h"

struct tables {
	struct symtab *functions;
	struct symtab *variables; /* NULL if they are not wanted */
	struct symtab *ifuncs;	  /* by the address of the resolver */
};

/*
 * Adds what the file's table of that type has beyond what is there already, and returns how many
 * functions with a size those were.
 */
size_t symbol_table_read(const struct tables *tables, const struct layout *layout, uint32_t type);
