/* The indexes of a unit's functions, and of the calls that were inlined into each. */
#pragma once

#include "sources/symbolize/dwarf/child/unit.h"

/* A compiled function, or a call that was inlined into one. */
struct code_scope {
	const uint8_t *entry;
	uint32_t parent; /* for a call: the index of the scope that it is in */
	uint32_t call_file, call_line;
	const struct source_function *function; /* NULL until it is asked for */
};

struct function_scopes {
	ARRAY(struct code_scope) all; /* the function itself is first */
	struct range_map by_address;
};

struct unit_function {
	const uint8_t *entry;
	const uint8_t *origin;		/* the entry that it is an instance of; or its own */
	uint64_t start;			/* of its first range */
	struct function_scopes *scopes; /* NULL until they are asked for */
};

struct nested_entry {
	const uint8_t *entry, *parent;
};

struct unit_scopes {
	ARRAY(struct unit_function) functions;
	struct range_map by_address;
	/* In order: the functions that have no linkage name, and the entries around them. */
	ARRAY(struct nested_entry) nested;
	struct hash_index by_origin;
};

/* The first call reads all of the unit's entries. */
const struct unit_scopes *unit_scopes(struct dwarf_unit *unit);
/* NULL if no function holds the address. */
struct unit_function *unit_find_function(struct dwarf_unit *unit, uint64_t address);
const struct function_scopes *function_scopes(struct dwarf_unit *unit,
					      struct unit_function *function);
/* The namespace, type or function around a function with no linkage name, or around one of those.
 */
const uint8_t *unit_parent_of(struct dwarf_unit *unit, const uint8_t *entry);
void unit_free_scopes(struct dwarf_unit *unit);
