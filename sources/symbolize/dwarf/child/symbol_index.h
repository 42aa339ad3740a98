/* The function symbols of a file, by name and by address. They lead to out-of-line copies. */
#pragma once

#include "core/base/hash.h"
#include "sources/symbolize/dwarf/child/unit.h"

struct indexed_symbol {
	uint64_t address;
	const char *name;
	bool local;
};

/* A zeroed one is empty. */
struct symbol_index {
	ARRAY(struct indexed_symbol) symbols;
	struct hash_index by_name, by_stem, by_address;
};

void symbol_index_add(struct symbol_index *index, struct indexed_symbol symbol);
/* Adds those of the main file's .symtab. */
void symbol_index_read(struct symbol_index *index, struct dwarf_shared *shared);
void symbol_index_deinit(struct symbol_index *index);

/* Each call gives another, and then NULL. Start with a zeroed probe. */
const struct indexed_symbol *symbol_index_named(const struct symbol_index *index, const char *name,
						struct hash_probe *probe);
/* The first with that Rust name, whatever its hash; or NULL. */
const struct indexed_symbol *symbol_index_instance(const struct symbol_index *index,
						   const char *name);
/* The length of a mangled Rust name up to its hash; 0 for any other name. */
size_t rust_stem_length(const char *name);
/* One of the local ones that start there; or NULL. */
const struct indexed_symbol *symbol_index_at(const struct symbol_index *index, uint64_t address);
