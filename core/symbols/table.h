/* The inside of a symtab, for this folder alone. Both of its trees are sorted arrays. */
#pragma once

#include "core/base/idmap.h"
#include "core/symbols/aliases.h"
#include "core/symbols/name_pool.h"
#include "core/symbols/symbols.h"

#include <pthread.h>

enum {
	NO_NAME = (1 << 23) - 1
};

struct entry {
	uint64_t start;
	uint32_t size;
	uint32_t name : 23; /* its number in the pool, which is also the order of arrival */
	/* It is among the unread places instead, and ranked by binding alone. */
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

struct symtab {
	_Atomic(unsigned) references;
	ARRAY(struct entry) entries; /* by start; of those that share one, the best comes last */
	size_t sorted,
		finger; /* while it is built: how many are in order, and the last one found */
	ARRAY(struct enclosure) enclosures;
	struct name_pool names;
	ARRAY(uint32_t) births; /* of generated code, by name */
	bool generated;
	struct {
		ARRAY(uint32_t) counts; /* of the entries that start before each step */
		uint64_t base;
		int shift; /* of a step's length */
	} steps;	   /* take a search straight to a few of the entries that are in order */

	struct {
		ARRAY(uint32_t) places;
		bool *done; /* for each place; the supplier's */
		_Atomic(bool) given_up;
	} unread;

	pthread_mutex_t texts_lock;
	struct idmap texts; /* the names that have been handed out or read */

	pthread_mutex_t by_name_lock;
	ARRAY(uint64_t) by_name; /* a spelling's hash above its entry's index */
	_Atomic(bool) has_by_name;
};

/* The first address after those that the entry answers for. */
static inline uint64_t entry_reach(const struct entry *entry)
{
	return entry->start + (entry->name_only ? 0 : entry->size);
}

/* Sets up the steps, for the entries that are sorted. Those added later are not searched. */
void entries_index(struct symtab *table);
/* The last entry that starts at or before the address; or NULL. */
const struct entry *entries_last_up_to(const struct symtab *table, uint64_t address);
/* As symtab_find; NULL on a miss. */
const struct entry *entries_find(const struct symtab *table, uint64_t address, uint32_t tick);
/* Parts a stored name of that rank from its version, which it returns; NULL if it has none. */
char *name_split_version(char *text, unsigned rank);
/* For an entry whose name was in the file. The alias has no text if that was damaged. */
void entry_set_text(struct symtab *table, const struct entry *entry, const struct alias *alias);
void entry_describe(const struct symtab *table, const struct entry *entry, struct symbol *symbol);
