/* The symbol tables of one DSO. They never change; a newer set replaces them. */
#pragma once

#include "core/base/idmap.h"
#include "core/model/symbolizer.h"

struct symbol {
	uint64_t start, end; /* as nm prints them */
	const char *name;    /* mangled, the table's own; or NULL */
	const char *version; /* "GLIBC_2.2.5" if a newer version is the default; or NULL */
	uint32_t born;	     /* generated code: a tick at which it held this address */
	uint32_t entry;	     /* its index in the table */
	bool unread;	     /* it has a name, which was left in the file */
	bool idle;	     /* a part of the kernel's idle loop */
};

/* A table of functions, or of variables. NULL serves as an empty one. */
struct symtab;

/* The innermost symbol that holds the address. The tick matters only for generated code. */
bool symtab_find(const struct symtab *table, uint64_t address, uint32_t tick,
		 struct symbol *symbol);
/* The same, but quicker: it leaves out the name. */
bool symtab_locate(const struct symtab *table, uint64_t address, uint32_t tick,
		   struct symbol *symbol);
/* The name of a symbol that this table gave, to be freed; or NULL. */
char *symtab_copy_name(const struct symtab *table, const struct symbol *symbol);
/* Starts fetching what a search will need. A table is seldom in the cache. */
void symtab_prefetch(const struct symtab *table, uint64_t address);
/*
 * The symbols with that whole name, mangled or demangled, the best first; returns how many, up to
 * most. The first call builds the by-name tree, which takes time. Other threads may call it once
 * symtab_has_name_tree is true.
 */
size_t symtab_find_name(struct symtab *table, const char *name, struct symbol *found, size_t most);
bool symtab_has_name_tree(const struct symtab *table);

/*
 * Names are most of a large table's size and few are ever shown, so such a table leaves them in its
 * file, and keeps their offsets in the string table.
 */
struct unread_name {
	bool old_version; /* the text ends in @VERSION, which is not the default one */
	char text[];
};

/* False if it left names in its file. */
bool symtab_is_whole(const struct symtab *table);
/* Adds as keys the offsets of all the names of the unread function at the address. */
void symtab_list_unread(const struct symtab *table, uint64_t address, struct idmap *names);
/* The best of those, to be freed; or NULL. Each key points to an unread_name, or to NULL. */
char *symtab_choose_name(const struct symtab *table, uint64_t address, const struct idmap *names);

/* Takes the place of a table of functions, where asking for one is cheap and listing all is not. */
struct resolver {
	/* The name, to be freed, of the function that holds the address; or NULL. It never blocks.
	 */
	char *(*resolve)(void *context, uint64_t address, struct symbol *symbol);
	void *context;
};

struct symbols {
	_Atomic(unsigned) references;
	struct symtab *functions;
	struct resolver resolver; /* only where there is no such table */
	struct symtab *variables; /* only if they were asked for */
	struct symbol_info info;
};

/* With one reference and no tables. builder.h makes those. */
struct symbols *symbols_create(const char *origin);
struct symbols *symbols_hold(struct symbols *symbols);
void symbols_release(struct symbols *symbols);
