/*
 * Hashing, and an index from hashes to positions in an array that its owner keeps. The owner
 * compares the candidates:
 *
 *	struct hash_probe probe = hash_probe(&index, hash);
 *	while (hash_next(&probe, &position))
 *		if (same(&items[position], key))
 *			return position;
 *	hash_insert(&index, hash, new_position);
 */
#pragma once

#include "core/base/common.h"

/* Random for each run, so that no file can be built to make its names collide. */
extern uint64_t hash_seed;

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
	uint64_t mixed = (hash ^ hash_seed) * 0x9e3779b97f4a7c15 + value;

	mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
	mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
	return mixed ^ mixed >> 32;
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);
/* NULL hashes like "". */
uint64_t hash_text(uint64_t hash, const char *text);
/* The same in every run, for what files store. It is weak: mix it before it indexes anything. */
uint64_t stable_hash_bytes(uint64_t hash, const void *bytes, size_t size);
uint64_t stable_hash_text(uint64_t hash, const char *text);

struct hash_slot {
	uint32_t hash;
	uint32_t position; /* plus one: zero marks a free slot */
};

/* A zeroed index is empty. */
struct hash_index {
	struct hash_slot *slots;
	uint32_t mask, count;
};

struct hash_probe {
	const struct hash_index *index;
	uint32_t hash, slot;
};

static inline struct hash_probe hash_probe(const struct hash_index *index, uint64_t hash)
{
	return (struct hash_probe){ index, (uint32_t)hash, (uint32_t)hash };
}

/* Starts fetching the slot from memory. A large index is all cache misses otherwise. */
static inline void hash_prefetch(const struct hash_index *index, uint64_t hash)
{
	if (index->slots)
		__builtin_prefetch(&index->slots[hash & index->mask]);
}

static inline bool hash_next(struct hash_probe *probe, uint32_t *position)
{
	const struct hash_index *index = probe->index;

	while (index->slots) {
		const struct hash_slot slot = index->slots[probe->slot++ & index->mask];

		if (!slot.position)
			break;
		if (slot.hash == probe->hash) {
			*position = slot.position - 1;
			return true;
		}
	}
	return false;
}

void hash_index_reserve(struct hash_index *index, size_t count);
void hash_insert(struct hash_index *index, uint64_t hash, size_t position);
void hash_remove(struct hash_index *index, uint64_t hash, size_t position);
/* Leaves it empty and ready for use. */
void hash_index_deinit(struct hash_index *index);
