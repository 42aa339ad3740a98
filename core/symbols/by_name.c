#include "core/base/sort.h"
#include "core/base/text.h"
#include "core/symbols/names.h"
#include "core/symbols/table.h"

enum {
	INDEX_BITS = 24,
	INDEX_MASK = (1 << INDEX_BITS) - 1
};

struct name_query {
	const char *name;
	const char *version; /* NULL takes any, and "" only the default one */
};

struct name_candidate {
	unsigned score;
	const struct entry *entry;
};

struct name_candidates {
	ARRAY(struct name_candidate) all;
};

static uint64_t key_of(const char *text, size_t length)
{
	return hash_bytes(0, text, length) << INDEX_BITS;
}

static void index_entry(struct symtab *table, size_t index)
{
	const char *version;
	autofree char *name = entry_copy_name(table, &table->entries.items[index], &version);

	if (!name)
		return;

	autofree char *full = name_demangle(name);
	CLEANUP(spellings_deinit) struct spellings spellings = name_spellings(full);

	if (strcmp(name, full) != 0)
		array_push(&table->by_name, key_of(name, strlen(name)) | index);
	array_each(spelling, &spellings)
		array_push(&table->by_name, key_of(spelling->text, spelling->length) | index);
}

static void build_tree(struct symtab *table)
{
	for (size_t i = 0; i < table->entries.count; i++)
		index_entry(table, i);
	array_trim(&table->by_name);
	array_sort_by_key(&table->by_name);
	table->has_by_name = true;
}

/* 0 if the entry is not what was asked for. */
static unsigned score_of(const struct symtab *table, const struct entry *entry,
			 struct name_query query)
{
	const char *version;
	autofree char *name = entry_copy_name(table, entry, &version);

	if (query.version && !text_equal(query.version, version ? version : ""))
		return 0;

	const unsigned by_rank = 1 + entry->rank, exact = 4 * RANK_EXPORTED;

	if (text_equal(name, query.name))
		return exact + by_rank;

	autofree char *full = name_demangle(name);

	if (text_equal(full, query.name))
		return exact + by_rank;
	return name_matches(full, query.name) ? by_rank : 0;
}

static void gather(const struct symtab *table, struct name_query query,
		   struct name_candidates *matches)
{
	const uint64_t key = key_of(query.name, strlen(query.name)), *keys = table->by_name.items;
	size_t low = 0;

	for (size_t high = table->by_name.count; low < high;) {
		const size_t middle = low + (high - low) / 2;

		if (keys[middle] < key)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < table->by_name.count && keys[low] - key <= INDEX_MASK; low++) {
		const struct entry *entry = &table->entries.items[keys[low] & INDEX_MASK];
		const unsigned score = score_of(table, entry, query);

		if (score)
			array_push(&matches->all, (struct name_candidate){ score, entry });
	}
}

/* name@OLD and name@@DEFAULT, as readelf prints them. */
static void gather_versioned(const struct symtab *table, const char *text,
			     struct name_candidates *matches)
{
	const char *mark = strchr(text, '@');

	if (!mark)
		return;
	autofree char *name = mem_strndup(text, mark - text);

	gather(table, (struct name_query){ name, mark[1] == '@' ? "" : mark + 1 }, matches);
}

static int compare_matches(const void *first, const void *second)
{
	const struct name_candidate *a = first, *b = second;

	return a->score != b->score ? COMPARE(b->score, a->score) : COMPARE(a->entry, b->entry);
}

/* A constructor has two mangled names for one piece of code. */
static bool has_start(const struct symbol *symbols, size_t count, uint64_t start)
{
	for (size_t i = 0; i < count; i++)
		if (symbols[i].start == start)
			return true;
	return false;
}

size_t symtab_find_name(struct symtab *table, const char *name, struct symbol *found, size_t most)
{
	struct name_candidates matches = {};
	size_t count = 0;

	if (!table)
		return 0;
	if (!table->has_by_name)
		build_tree(table);

	autofree char *unhashed = mem_strndup(name, name_length_less_hash(name));

	gather(table, (struct name_query){ .name = name }, &matches);
	if (!matches.all.count)
		gather(table, (struct name_query){ .name = unhashed }, &matches);
	if (!matches.all.count)
		gather_versioned(table, name, &matches);
	array_sort(&matches.all, compare_matches);
	array_each(match, &matches.all)
		if (count < most && !has_start(found, count, match->entry->start))
			entry_to_symbol(table, match->entry, &found[count++]);
	array_free(&matches.all);
	return count;
}

bool symtab_has_name_tree(const struct symtab *table)
{
	return table && table->has_by_name;
}
