#include "core/base/sort.h"
#include "core/base/text.h"
#include "core/symbols/names.h"
#include "core/symbols/table.h"

enum {
	INDEX_BITS = 24,
	INDEX_MASK = (1 << INDEX_BITS) - 1
};

struct wish {
	const char *name;
	const char *version; /* NULL takes any, and "" only the default one */
};

struct match {
	unsigned merit;
	const struct entry *entry;
};

struct matches {
	ARRAY(struct match) all;
};

static uint64_t key_of(const char *text, size_t length)
{
	return hash_bytes(0, text, length) << INDEX_BITS;
}

/* To be freed, and with it the version. NULL if it has none, or that is still in its file. */
static char *name_of(const struct symtab *table, const struct entry *entry, const char **version)
{
	struct symbol symbol;

	if (entry->in_file) {
		entry_describe(table, entry, &symbol);
		*version = symbol.version;
		return mem_strdup(symbol.name);
	}

	char *name = entry->name == NO_NAME ? NULL : name_pool_text(&table->names, entry->name);

	*version = name ? name_split_version(name, entry->rank) : NULL;
	return name;
}

static void index_entry(struct symtab *table, size_t index)
{
	const char *version;
	autofree char *name = name_of(table, &table->entries.items[index], &version);
	struct spelling spellings[SPELLING_LIMIT];

	if (!name)
		return;

	autofree char *full = name_demangle(name);
	const size_t count = name_spellings(full, spellings);

	if (strcmp(name, full) != 0)
		array_push(&table->by_name, key_of(name, strlen(name)) | index);
	for (size_t i = 0; i < count; i++)
		array_push(&table->by_name, key_of(spellings[i].text, spellings[i].length) | index);
}

static void build_tree(struct symtab *table)
{
	pthread_mutex_lock(&table->by_name_lock);
	if (!table->has_by_name) {
		for (size_t i = 0; i < table->entries.count; i++)
			index_entry(table, i);
		array_trim(&table->by_name);
		array_sort_by_key(&table->by_name);
		table->has_by_name = true;
	}
	pthread_mutex_unlock(&table->by_name_lock);
}

/* 0 if the entry is not what was asked for. */
static unsigned merit_of(const struct symtab *table, const struct entry *entry, struct wish wish)
{
	const char *version;
	autofree char *name = name_of(table, entry, &version);

	if (wish.version && !text_equal(wish.version, version ? version : ""))
		return 0;

	const unsigned standing = 1 + entry->rank, exact = 4 * RANK_EXPORTED;

	if (text_equal(name, wish.name))
		return exact + standing;

	autofree char *full = name_demangle(name);

	if (text_equal(full, wish.name))
		return exact + standing;
	return name_matches(full, wish.name) ? standing : 0;
}

static void gather(const struct symtab *table, struct wish wish, struct matches *matches)
{
	const uint64_t key = key_of(wish.name, strlen(wish.name)), *keys = table->by_name.items;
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
		const unsigned merit = merit_of(table, entry, wish);

		if (merit)
			array_push(&matches->all, (struct match){ merit, entry });
	}
}

/* name@OLD and name@@DEFAULT, as readelf prints them. */
static void gather_versioned(const struct symtab *table, const char *text, struct matches *matches)
{
	const char *mark = strchr(text, '@');

	if (!mark)
		return;
	autofree char *name = mem_strndup(text, mark - text);

	gather(table, (struct wish){ name, mark[1] == '@' ? "" : mark + 1 }, matches);
}

static int compare_matches(const void *first, const void *second)
{
	const struct match *a = first, *b = second;

	return a->merit != b->merit ? COMPARE(b->merit, a->merit) : COMPARE(a->entry, b->entry);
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
	struct matches matches = {};
	size_t count = 0;

	if (!table)
		return 0;
	build_tree(table);

	autofree char *unhashed = mem_strndup(name, name_length_less_hash(name));

	gather(table, (struct wish){ .name = name }, &matches);
	if (!matches.all.count)
		gather(table, (struct wish){ .name = unhashed }, &matches);
	if (!matches.all.count)
		gather_versioned(table, name, &matches);
	array_sort(&matches.all, compare_matches);
	array_each(match, &matches.all)
		if (count < most && !has_start(found, count, match->entry->start))
			entry_describe(table, match->entry, &found[count++]);
	array_free(&matches.all);
	return count;
}

bool symtab_has_name_tree(const struct symtab *table)
{
	return table && table->has_by_name;
}
