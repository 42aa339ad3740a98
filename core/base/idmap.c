#include "core/base/idmap.h"

struct idmap_entry *idmap_find(const struct idmap *map, uint64_t key)
{
	struct hash_probe probe = hash_probe(&map->index, hash_mix(0, key));
	uint32_t position;

	while (hash_next(&probe, &position))
		if (map->entries.items[position].key == key)
			return &map->entries.items[position];
	return NULL;
}

struct idmap_entry *idmap_put(struct idmap *map, uint64_t key)
{
	struct idmap_entry *entry = idmap_find(map, key);

	if (entry)
		return entry;
	hash_insert(&map->index, hash_mix(0, key), map->entries.count);
	entry = array_extend(&map->entries, 1);
	*entry = (struct idmap_entry){ .key = key };
	return entry;
}

void idmap_remove(struct idmap *map, uint64_t key)
{
	struct idmap_entry *entry = idmap_find(map, key);

	if (!entry)
		return;
	const size_t position = entry - map->entries.items, last = --map->entries.count;

	hash_remove(&map->index, hash_mix(0, key), position);
	if (position == last)
		return;
	*entry = map->entries.items[last];
	hash_remove(&map->index, hash_mix(0, entry->key), last);
	hash_insert(&map->index, hash_mix(0, entry->key), position);
}

void idmap_deinit(struct idmap *map)
{
	array_free(&map->entries);
	hash_index_deinit(&map->index);
}
