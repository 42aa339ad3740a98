/* .symtab and .dynsym. */
#pragma once

#include "core/base/idmap.h"
#include "core/symbols/builder.h"
#include "sources/symbolize/elf/layout.h"

struct elf_tables {
	struct symtab *functions;
	struct symtab *variables;	  /* NULL if they are not wanted */
	struct symtab *ifuncs;		  /* by the address of the resolver */
	const struct elf_section *unread; /* the table whose names stay in the file; or NULL */
};

/*
 * Adds what the file's table of that type has beyond what is there already, and returns how many
 * functions with a size those were.
 */
size_t symbol_table_read(const struct elf_tables *tables, const struct elf_layout *layout,
			 uint32_t type);
/* The fuller of the two; or NULL. */
const struct elf_section *symbol_table_main(const struct elf_layout *layout);
/* Whether that has too many names to read them before they are needed. */
bool symbol_table_is_large(const struct elf_layout *layout);
/* Points each key, an offset in that table's strings, to its unread_name, to be freed. */
void symbol_table_read_names(const struct elf_layout *layout, struct idmap *names);
