/* The inside of a symtab, for this folder alone. Both of its trees are sorted arrays. */
#pragma once

#include "core/base/idmap.h"
#include "core/symbols/name_pool.h"
#include "core/symbols/symbols.h"

#include <pthread.h>

/* What makes one alias better than another, the most important last. */
enum alias_rank {
	RANK_STRONG = 1,
	RANK_PLAIN = 2,	  /* counted up to three times: once for each leading underscore it lacks */
	RANK_CURRENT = 8, /* without it, the stored name ends in @VERSION */
	RANK_EXPORTED = 16,
	RANK_OF_BINDING = RANK_STRONG | RANK_EXPORTED,
};

struct alias {
	const char *text;
	unsigned rank;
	uint32_t order; /* in its file */
};

/* The part of the rank that is not the binding's. */
unsigned name_rank(const char *name, size_t length, bool old_version);

/* Mangled names start with one underscore. Among them the first in the file wins. */
static inline bool rank_is_of_mangled(unsigned rank)
{
	return rank / RANK_PLAIN % 4 == 2;
}

/* Positive if a is the better. It reads the texts only if the ranks are equal and not mangled. */
int alias_compare(const struct alias *a, const struct alias *b);

enum {
	NO_NAME = (1 << 23) - 1
};

struct entry {
	uint64_t start;
	uint32_t size;
	uint32_t name : 23; /* its number in the pool, which is also the order of arrival */
	/* The name is an index into unread instead, and the rank is that of the binding alone. */
	uint32_t in_file : 1;
	uint32_t rank : 5;
	uint32_t open_ended : 1;
	uint32_t name_only : 1;
	uint32_t idle : 1;
};

/* The nearest earlier entry that reaches further than this one. Few entries have one. */
struct enclosure {
	uint32_t inner, outer;
};

struct birth {
	uint32_t tick : 31;
	uint32_t replaces : 1; /* code that the table no longer has */
};

struct symtab {
	_Atomic(unsigned) references;
	ARRAY(struct entry) entries; /* by start; of those that share one, the best comes last */
	size_t sorted;		     /* how many are in order: all, once it is finished */
	size_t last_found;	     /* while it is built */
	ARRAY(struct enclosure) enclosures;
	struct name_pool names;
	ARRAY(struct birth) births; /* of generated code, by name */
	bool generated;
	struct {
		ARRAY(uint32_t) counts; /* of the entries that start before each step */
		uint64_t base;
		int shift; /* of a step's length */
	} steps;	   /* an index by address, which leaves a few entries to search */

	ARRAY(uint32_t) unread; /* offsets in the file's string table */

	pthread_mutex_t texts_lock;
	struct idmap texts; /* the names that symtab_find has unpacked, by number */

	ARRAY(uint64_t) by_name; /* a spelling's hash above its entry's index */
	_Atomic(bool) has_by_name;
};

/* The first address after those that the entry answers for. */
static inline uint64_t entry_end(const struct entry *entry)
{
	return entry->start + (entry->name_only ? 0 : entry->size);
}

/* Sets up the steps, for the entries that are sorted. Those added later are not searched. */
void entries_index(struct symtab *table);
/* The last entry that starts at or before the address; or NULL. */
const struct entry *entries_last_up_to(const struct symtab *table, uint64_t address);
/* As symtab_find; NULL on a miss. */
const struct entry *entries_find(const struct symtab *table, uint64_t address, uint32_t tick);
/* Cuts the version off a stored name of that rank, and returns it; NULL if it has none. */
char *name_split_version(char *text, unsigned rank);
void entry_to_symbol(const struct symtab *table, const struct entry *entry, struct symbol *symbol);
/* To be freed, and with it the version. NULL if it has no name, or that is unread. */
char *entry_copy_name(const struct symtab *table, const struct entry *entry, const char **version);
