#include "core/base/stringset.h"

bool stringset_find(const struct stringset *set, const char *text, uint32_t *number)
{
	struct hash_probe probe = hash_probe(&set->index, hash_text(0, text));

	while (hash_next(&probe, number))
		if (strcmp(set->texts.items[*number], text) == 0)
			return true;
	return false;
}

uint32_t stringset_add(struct stringset *set, const char *text)
{
	uint32_t number;

	if (stringset_find(set, text, &number))
		return number;
	hash_insert(&set->index, hash_text(0, text), set->texts.count);
	array_push(&set->texts, mem_strdup(text));
	return set->texts.count - 1;
}

const char *stringset_intern(struct stringset *set, const char *text)
{
	if (!text)
		return NULL;
	const uint32_t number = stringset_add(set, text);

	return set->texts.items[number];
}

static size_t item_length(const char *list)
{
	size_t length = 0;

	for (int depth = 0; list[length] && (depth > 0 || list[length] != ','); length++)
		depth += !!strchr("<(", list[length]) - !!strchr(">)", list[length]);
	return length;
}

void stringset_add_list(struct stringset *set, const char *list)
{
	while (*list) {
		const size_t length = item_length(list);
		autofree char *item = mem_strndup(list, length);

		if (length)
			stringset_add(set, item);
		list += length + (list[length] == ',');
	}
}

size_t stringset_bytes(const struct stringset *set)
{
	enum {
		OVERHEAD = 32 /* the allocator's header and the index's slots */
	};
	size_t bytes = array_bytes(&set->texts);

	array_each(text, &set->texts)
		bytes += strlen(*text) + OVERHEAD;
	return bytes;
}

void stringset_deinit(struct stringset *set)
{
	array_each(text, &set->texts)
		free(*text);
	array_free(&set->texts);
	hash_index_deinit(&set->index);
}
