/* Making a table: create it, add symbols in any order, finish it. From then on it is only read. */
#pragma once

#include "core/symbols/symbols.h"

enum symbol_binding {
	BINDING_GLOBAL,
	BINDING_WEAK,
	BINDING_LOCAL,
};

struct new_symbol {
	uint64_t start, size;
	const char *name; /* NULL for a function of which only the extent is known */
	size_t length;	  /* of the name; 0 if it ends with a NUL */
	enum symbol_binding binding;
	uint32_t name_offset; /* in the file's string table, for a name that is left there; or 0 */
	uint32_t born;
	bool open_ended;  /* the size is only a limit: it ends where the next symbol starts */
	bool name_only;	  /* no address leads to it: a marker, or an offset in thread storage */
	bool old_version; /* the name ends in @VERSION, which is not the default one */
	bool idle;
};

struct symtab *symtab_create(void);
/*
 * For code that comes and goes: where symbols overlap, the time decides. All of them have names and
 * sizes. It starts with the symbols of the earlier table, which may be NULL.
 */
struct symtab *symtab_create_generated(const struct symtab *earlier);
struct symtab *symtab_hold(struct symtab *table);
void symtab_release(struct symtab *table);

/* False if the table is full: 8 million symbols, or 256 MB of compressed names. */
bool symtab_add(struct symtab *table, const struct new_symbol *symbol);
/* Ends the open-ended symbols that were added last at this address, if it comes after them. */
void symtab_end_last(struct symtab *table, uint64_t address);
void symtab_mark_idle(struct symtab *table, uint64_t start, uint64_t end);
/* For generated code: the symbols so far count as having always been there. */
void symtab_forget_births(struct symtab *table);
/*
 * Takes a new copy of a table of generated code back to some moment. In order of addition, the
 * symbols before earlier had come by then, and those from later on had not. Where one of those
 * between shares its place with another, neither stays.
 */
void symtab_rewind(struct symtab *table, size_t earlier, size_t later);
/* Sorts what has been added, for symtab_has_start. */
void symtab_checkpoint(struct symtab *table);
/* Whether a symbol with a size, added before the last checkpoint, starts at the address. */
bool symtab_has_start(struct symtab *table, uint64_t address);
void symtab_finish(struct symtab *table);
