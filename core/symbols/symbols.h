/* The names in one DSO. Its extents never change; a newer set of symbols replaces it. */
#pragma once

#include "core/base/array.h"
#include "core/model/record.h"

struct symbol {
	uint64_t start, end; /* as nm prints them */
	const char *name;    /* mangled, the table's own; or NULL */
	const char *version; /* "GLIBC_2.2.5" if a newer version is the default; or NULL */
	uint32_t born;	     /* generated code: a tick at which it held this address */
	bool named; /* else only the extent is known. With no name, that is still to be read */
	bool idle;  /* a part of the kernel's idle loop */
};

/* A table of functions, or of variables. NULL serves as an empty one. */
struct symtab;

/* The innermost symbol that holds the address. The tick matters only for generated code. */
bool symtab_find(const struct symtab *table, uint64_t address, uint32_t tick,
		 struct symbol *symbol);
/* The same, but quicker: it leaves out the name. */
bool symtab_locate(const struct symtab *table, uint64_t address, uint32_t tick,
		   struct symbol *symbol);
/* Starts fetching what a search will need. A table is seldom in the cache. */
void symtab_prefetch(const struct symtab *table, uint64_t address);
/* False if it has only the names of the functions that were sampled. */
bool symtab_is_whole(const struct symtab *table);
/*
 * The symbols with that whole name, mangled or demangled, the best first; returns how many, up to
 * most. The first call builds the by-name tree, which takes time. Any thread may call it.
 */
size_t symtab_find_name(struct symtab *table, const char *name, struct symbol *found, size_t most);
bool symtab_has_name_tree(const struct symtab *table);

struct segment {
	uint64_t offset, address, size;
};

struct symbols {
	_Atomic(unsigned) references;
	struct symtab *functions;
	struct symtab *variables;	/* only if they were asked for */
	ARRAY(struct segment) segments; /* none where offsets are addresses */
	struct build_id build_id;
	const char *origin; /* a word or two: "symtab", "debug file", "stripped", "unreadable" */
	char *path;	    /* where the names were read, if not from the mapped file; or NULL */
	char *advice;	    /* if names are missing: why, and what mends it; or NULL */
	bool opaque;	    /* addresses mean nothing here, so the whole DSO is one row */
};

/* With one reference and no tables. builder.h makes those. */
struct symbols *symbols_create(const char *origin);
struct symbols *symbols_hold(struct symbols *symbols);
void symbols_release(struct symbols *symbols);
/* From an offset in the file to the address that nm prints. With no segment, unchanged. */
uint64_t symbols_address(const struct symbols *symbols, uint64_t offset);
/* The address of the file's first byte. */
uint64_t symbols_base(const struct symbols *symbols);

/* In hex, to be freed; NULL if there is none. */
char *build_id_text(const struct build_id *id);
/* False if either is missing. Old recordings pad every id with zeros to 20 bytes. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
