#include "core/symbols/table.h"

enum {
	ENTRIES_A_STEP = 8,
	OVERLAP_LIMIT = 512, /* symbols that overlap at one address */
};

void entries_index(struct symtab *table)
{
	const struct entry *entries = table->entries.items;
	const size_t count = table->entries.count;

	table->steps.counts.count = 0;
	if (!count)
		return;
	table->steps.base = entries[0].start;
	table->steps.shift = 0;
	while ((entries[count - 1].start - entries[0].start) >> table->steps.shift >
	       1 + count / ENTRIES_A_STEP)
		table->steps.shift++;
	for (uint32_t i = 0; i < count; i++)
		while (table->steps.counts.count <= (entries[i].start - entries[0].start) >>
		       table->steps.shift)
			array_push(&table->steps.counts, i);
	array_push(&table->steps.counts, (uint32_t)count);
	array_trim(&table->steps.counts);
}

const struct entry *entries_last_up_to(const struct symtab *table, uint64_t address)
{
	if (!table->steps.counts.count || address < table->steps.base)
		return NULL;

	const uint64_t step = (address - table->steps.base) >> table->steps.shift;
	const uint32_t *counts =
		&table->steps.counts.items[MIN(step, table->steps.counts.count - 2)];
	const struct entry *first = &table->entries.items[counts[0]];
	size_t count = counts[1] - counts[0];

	for (; count > 1; count -= count / 2)
		first += first[count / 2].start <= address ? count / 2 : 0;
	return count && first->start <= address ? first : first - 1;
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
	const struct entry *entry = entries_last_up_to(table, address), *best = NULL;

	for (int visited = 0; entry && visited < OVERLAP_LIMIT; visited++) {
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
