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
	for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, (const char *)bytes + done, MIN(sizeof(word), size - done));
		hash = hash_mix(hash, word);
	}
	return hash_mix(hash, size);
}

uint64_t hash_text(uint64_t hash, const char *text)
{
	return hash_bytes(hash, text, text ? strlen(text) : 0);
}

static void place(struct hash_index *index, struct hash_slot slot)
{
	uint32_t at = slot.hash;

	while (index->slots[at & index->mask].position)
		at++;
	index->slots[at & index->mask] = slot;
}

static void grow(struct hash_index *index)
{
	const struct hash_index old = *index;

	index->mask = old.slots ? old.mask * 2 + 1 : 15;
	index->slots = mem_alloc((size_t)index->mask + 1, sizeof(*index->slots));
	for (size_t i = 0; old.slots && i <= old.mask; i++)
		if (old.slots[i].position)
			place(index, old.slots[i]);
	free(old.slots);
}

void hash_insert(struct hash_index *index, uint64_t hash, size_t position)
{
	if (!index->slots || index->count >= index->mask - index->mask / 3)
		grow(index);
	place(index, (struct hash_slot){ (uint32_t)hash, (uint32_t)position + 1 });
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

void hash_index_clear(struct hash_index *index)
{
	if (index->slots)
		memset(index->slots, 0, ((size_t)index->mask + 1) * sizeof(*index->slots));
	index->count = 0;
}

void hash_index_deinit(struct hash_index *index)
{
	free(index->slots);
	*index = (struct hash_index){};
}
