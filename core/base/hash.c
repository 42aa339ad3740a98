#include "core/base/hash.h"

#include "core/base/memory.h"

#include <string.h>
#include <sys/auxv.h>

uint64_t hash_seed;

__attribute__((constructor)) static void choose_seed(void)
{
	memcpy(&hash_seed, (const void *)getauxval(AT_RANDOM), sizeof(hash_seed));
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	const uint8_t *at = bytes;
	uint64_t word;

	for (; size >= sizeof(word); size -= sizeof(word), at += sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash = hash_mix(hash, word);
	}
	/* The leading 1 keeps trailing zeros from going unnoticed. */
	for (word = 1; size; size--)
		word = word << 8 | *at++;
	return hash_mix(hash, word);
}

/* FNV-1a, where the hash starts as 0. */
uint64_t stable_hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	hash ^= 0xcbf29ce484222325;
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
	return hash;
}

uint64_t stable_hash_text(uint64_t hash, const char *text)
{
	return stable_hash_bytes(hash, text, text ? strlen(text) : 0);
}

uint64_t hash_text(uint64_t hash, const char *text)
{
	return hash_bytes(hash, text, text ? strlen(text) : 0);
}

static void insert_slot(struct hash_index *index, struct hash_slot slot)
{
	uint32_t at = slot.hash;

	while (index->slots[at & index->mask].position)
		at++;
	index->slots[at & index->mask] = slot;
}

static bool has_capacity(const struct hash_index *index, size_t count)
{
	return count <= index->mask - index->mask / 3;
}

void hash_index_reserve(struct hash_index *index, size_t count)
{
	if (has_capacity(index, count))
		return;

	const struct hash_index old = *index;

	while (!has_capacity(index, count))
		index->mask = index->mask * 2 | 15;
	index->slots = mem_alloc((size_t)index->mask + 1, sizeof(*index->slots));
	for (size_t i = 0; old.slots && i <= old.mask; i++)
		if (old.slots[i].position)
			insert_slot(index, old.slots[i]);
	free(old.slots);
}

void hash_insert(struct hash_index *index, uint64_t hash, size_t position)
{
	hash_index_reserve(index, index->count + 1);
	insert_slot(index, (struct hash_slot){ (uint32_t)hash, (uint32_t)position + 1 });
	index->count++;
}

/* Moves later slots of the run back over the hole, so that no tombstones pile up. */
static void close_hole(struct hash_index *index, uint32_t hole)
{
	const uint32_t mask = index->mask;

	for (uint32_t at = hole + 1; index->slots[at & mask].position; at++) {
		const struct hash_slot slot = index->slots[at & mask];

		if (((at - slot.hash) & mask) >= ((at - hole) & mask)) {
			index->slots[hole & mask] = slot;
			hole = at;
		}
	}
	index->slots[hole & mask].position = 0;
}

void hash_remove(struct hash_index *index, uint64_t hash, size_t position)
{
	struct hash_probe probe = hash_probe(index, hash);
	uint32_t found;

	while (hash_next(&probe, &found)) {
		if (found == position) {
			close_hole(index, probe.slot - 1);
			index->count--;
			return;
		}
	}
}

void hash_index_deinit(struct hash_index *index)
{
	free(index->slots);
	*index = (struct hash_index){};
}
