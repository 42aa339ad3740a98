/* The inside of a symtab, for this folder alone. Both of its trees are sorted arrays. */
#pragma once

#include "core/base/idmap.h"
#include "core/symbols/name_pool.h"
#include "core/symbols/symbols.h"

#include <pthread.h>

#define ENTRY_SIZE_LIMIT ((UINT64_C(1) << 33) - 1)

enum {
	NO_NAME = (1 << 23) - 1
};

/* What makes one alias better than another, the weightiest last. */
enum entry_rank {
	RANK_STRONG = 1,
	RANK_PLAIN = 2,	  /* counted up to three times: once for each leading underscore it lacks */
	RANK_CURRENT = 8, /* without it, the stored name ends in @VERSION */
	RANK_EXPORTED = 16,
};

struct entry {
	uint64_t start;
	uint64_t size : 33;
	uint64_t name : 23; /* its number in the pool, which is also the order of arrival */
	uint64_t rank : 5;
	uint64_t open_ended : 1;
	uint64_t name_only : 1;
	uint64_t idle : 1;
};

/* The nearest earlier entry that reaches further than this one. Few entries have one. */
struct enclosure {
	uint32_t inner, outer;
};

struct symtab {
	_Atomic(unsigned) references;
	ARRAY(struct entry) entries; /* by start; of those that share one, the best comes last */
	ARRAY(struct enclosure) enclosures;
	struct name_pool names;
	ARRAY(uint32_t) births; /* of generated code, by name */
	bool generated;
	struct {
		ARRAY(uint32_t) counts; /* of the entries that start before each step */
		uint64_t base;
		int shift; /* of a step's length */
	} steps;	   /* take a search straight to a few of the entries that are in order */

	pthread_mutex_t texts_lock;
	struct idmap texts; /* the names that have been handed out, by number */

	pthread_mutex_t by_name_lock;
	ARRAY(uint64_t) by_name; /* a spelling's hash above its entry's index */
	_Atomic(bool) has_by_name;
};

/* The first address after those that the entry answers for. */
static inline uint64_t entry_reach(const struct entry *entry)
{
	return entry->start + (entry->name_only ? 0 : entry->size);
}

/* Sets up the steps, for entries that are sorted. Those added later are not searched. */
void entries_index(struct symtab *table);
/* The last entry that starts at or before the address; or NULL. */
const struct entry *entries_last_up_to(const struct symtab *table, uint64_t address);
/* As symtab_find; NULL on a miss. */
const struct entry *entries_find(const struct symtab *table, uint64_t address, uint32_t tick);
/* Parts a stored name from its version, which it returns; NULL if it has none. */
char *entry_split_version(const struct entry *entry, char *text);
void entry_describe(const struct symtab *table, const struct entry *entry, struct symbol *symbol);
