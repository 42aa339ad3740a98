#include "core/symbols/table.h"

enum {
	STEP_LIMIT = 512 /* symbols that overlap at one address */
};

size_t entries_up_to(const struct symtab *table, size_t count, uint64_t address)
{
	const struct entry *entries = table->entries.items;
	size_t low = 0;

	for (; count > 1; count -= count / 2)
		low += entries[low + count / 2].start <= address ? count / 2 : 0;
	return low + (count && entries[low].start <= address);
}

static int compare_inner(const void *inner, const void *enclosure)
{
	return COMPARE(*(const size_t *)inner, ((const struct enclosure *)enclosure)->inner);
}

static const struct entry *enclosing(const struct symtab *table, const struct entry *entry)
{
	const size_t inner = entry - table->entries.items;

	if (!table->enclosures.count)
		return NULL;
	const struct enclosure *found =
		bsearch(&inner, table->enclosures.items, table->enclosures.count, sizeof(*found),
			compare_inner);

	return found ? &table->entries.items[found->outer] : NULL;
}

/* The last to be born by that tick; failing that the first after it, as a map can lag its code. */
static bool is_likelier(const struct symtab *table, const struct entry *a, const struct entry *b,
			uint32_t tick)
{
	const uint32_t a_born = table->births.items[a->name], b_born = table->births.items[b->name];

	if (a_born == b_born)
		return a->name > b->name;
	return MAX(a_born, b_born) <= tick ? a_born > b_born : a_born < b_born;
}

const struct entry *entries_find(const struct symtab *table, uint64_t address, uint32_t tick)
{
	const size_t count = entries_up_to(table, table->entries.count, address);
	const struct entry *entry = count ? &table->entries.items[count - 1] : NULL, *best = NULL;

	for (int steps = 0; entry && steps < STEP_LIMIT; steps++) {
		if (entry_reach(entry) <= address) {
			entry = enclosing(table, entry);
			continue;
		}
		if (!table->generated)
			return entry;
		if (!best || is_likelier(table, entry, best, tick))
			best = entry;
		entry = entry > table->entries.items ? entry - 1 : NULL;
	}
	/* A search that was cut short has not seen the older code. */
	return entry && best && table->births.items[best->name] > tick ? NULL : best;
}

char *entry_split_version(const struct entry *entry, char *text)
{
	char *mark = entry->rank & RANK_CURRENT ? NULL : strrchr(text, '@');

	if (mark)
		*mark++ = '\0';
	return mark;
}

static const char *lasting_text(struct symtab *table, const struct entry *entry)
{
	pthread_mutex_lock(&table->texts_lock);

	struct idmap_entry *known = idmap_put(&table->texts, entry->name);

	if (!known->pointer) {
		known->pointer = name_pool_text(&table->names, entry->name);
		entry_split_version(entry, known->pointer);
	}
	const char *text = known->pointer;

	pthread_mutex_unlock(&table->texts_lock);
	return text;
}

void entry_describe(const struct symtab *table, const struct entry *entry, struct symbol *symbol)
{
	*symbol = (struct symbol){ entry->start, entry->start + entry->size, .idle = entry->idle };
	if (entry->name == NO_NAME)
		return;
	/* The cache of texts is no part of what the table says. */
	symbol->name = lasting_text((struct symtab *)table, entry);
	if (!(entry->rank & RANK_CURRENT))
		symbol->version = symbol->name + strlen(symbol->name) + 1;
	if (table->generated)
		symbol->born = table->births.items[entry->name];
}

bool symtab_find(const struct symtab *table, uint64_t address, uint32_t tick, struct symbol *symbol)
{
	const struct entry *entry = table ? entries_find(table, address, tick) : NULL;

	if (entry)
		entry_describe(table, entry, symbol);
	return entry;
}
