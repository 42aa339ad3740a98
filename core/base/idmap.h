/* A map from 64-bit keys to integers or pointers. A zeroed one is empty. */
#pragma once

#include "core/base/array.h"
#include "core/base/hash.h"

struct idmap_entry {
	uint64_t key;
	union {
		uint64_t number;
		void *pointer;
	};
};

struct idmap {
	ARRAY(struct idmap_entry) entries; /* in order of insertion, until one is removed */
	struct hash_index index;
};

/* An entry stays where it is until the map next changes. */
struct idmap_entry *idmap_find(const struct idmap *map, uint64_t key);
/* Finds the entry, or adds one whose value is zero. */
struct idmap_entry *idmap_put(struct idmap *map, uint64_t key);
/* The last entry takes the place of the removed one, so sweep from the end. */
void idmap_remove(struct idmap *map, uint64_t key);
/* Leaves it empty and ready for use. */
void idmap_deinit(struct idmap *map);

static inline void *idmap_pointer(const struct idmap *map, uint64_t key)
{
	const struct idmap_entry *entry = idmap_find(map, key);

	return entry ? entry->pointer : NULL;
}

static inline void idmap_prefetch(const struct idmap *map, uint64_t key)
{
	hash_prefetch(&map->index, hash_mix(0, key));
}
