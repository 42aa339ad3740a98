#include "core/symbols/table.h"

#include <assert.h>

enum {
	ENTRIES_A_STEP = 8,
	OVERLAP_LIMIT = 512, /* symbols that overlap at one address */
};

void entries_index(struct symtab *table)
{
	const struct entry *entries = table->entries.items;
	const size_t count = table->sorted;

	array_free(&table->steps.counts);
	if (!count)
		return;

	const uint64_t base = entries[0].start, length = entries[count - 1].start - base;
	int shift = 0;

	while (length >> shift > 1 + count / ENTRIES_A_STEP)
		shift++;

	const size_t steps = (length >> shift) + 2;
	uint32_t *counts =
		memset(array_extend(&table->steps.counts, steps), 0, steps * sizeof(*counts));

	for (uint32_t i = 0; i < count; i++)
		counts[((entries[i].start - base) >> shift) + 1] = i + 1;
	for (size_t i = 1; i < steps; i++)
		counts[i] = MAX(counts[i], counts[i - 1]);
	table->steps.base = base;
	table->steps.shift = shift;
}

/* How many entries start before the address's step, and before the next; or NULL. */
static const uint32_t *step_of(const struct symtab *table, uint64_t address)
{
	if (!table->steps.counts.count || address < table->steps.base)
		return NULL;

	const uint64_t step = (address - table->steps.base) >> table->steps.shift;

	return &table->steps.counts.items[MIN(step, table->steps.counts.count - 2)];
}

void symtab_prefetch(const struct symtab *table, uint64_t address)
{
	const uint32_t *counts = table ? step_of(table, address) : NULL;

	for (uint32_t part = 0; counts && part <= 4; part++)
		__builtin_prefetch(
			&table->entries.items[counts[0] + (counts[1] - counts[0]) * part / 4]);
}

const struct entry *entries_last_up_to(const struct symtab *table, uint64_t address)
{
	const uint32_t *counts = step_of(table, address);

	if (!counts)
		return NULL;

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
	const uint32_t a_born = table->births.items[a->name].tick,
		       b_born = table->births.items[b->name].tick;

	if (a_born == b_born)
		return a->name > b->name;
	return MAX(a_born, b_born) <= tick ? a_born > b_born : a_born < b_born;
}

const struct entry *entries_find(const struct symtab *table, uint64_t address, uint32_t tick)
{
	const struct entry *entry = entries_last_up_to(table, address), *best = NULL;

	for (int visited = 0; entry && visited < OVERLAP_LIMIT; visited++) {
		if (entry_end(entry) <= address) {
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
	return entry && best && table->births.items[best->name].tick > tick ? NULL : best;
}

char *name_split_version(char *text, unsigned rank)
{
	char *mark = rank & RANK_CURRENT ? NULL : strrchr(text, '@');

	if (mark)
		*mark++ = '\0';
	return mark;
}

/* The name lasts as long as its table. Its version, if it has one, follows its NUL. */
static void add_name(struct symtab *table, const struct entry *entry, struct symbol *symbol)
{
	pthread_mutex_lock(&table->texts_lock);

	struct idmap_entry *known = idmap_put(&table->texts, entry->name);

	symbol->name = known->pointer =
		known->pointer ?: entry_copy_name(table, entry, &symbol->version);
	assert(symbol->name);
	symbol->version = entry->rank & RANK_CURRENT ? NULL : strchr(symbol->name, '\0') + 1;
	pthread_mutex_unlock(&table->texts_lock);
}

static void outline(const struct symtab *table, const struct entry *entry, struct symbol *symbol)
{
	*symbol = (struct symbol){
		entry->start,
		entry->start + entry->size,
		.born = table->generated ? table->births.items[entry->name].tick : 0,
		.entry = entry - table->entries.items,
		.unread = entry->in_file,
		.idle = entry->idle,
	};
}

void entry_to_symbol(const struct symtab *table, const struct entry *entry, struct symbol *symbol)
{
	outline(table, entry, symbol);
	/* The cast is for the cache of unpacked names, which has its own lock. */
	if (entry->name != NO_NAME && !entry->in_file)
		add_name((struct symtab *)table, entry, symbol);
}

char *entry_copy_name(const struct symtab *table, const struct entry *entry, const char **version)
{
	char *name = entry->name == NO_NAME || entry->in_file
			     ? NULL
			     : name_pool_text(&table->names, entry->name);

	*version = name ? name_split_version(name, entry->rank) : NULL;
	return name;
}

char *symtab_copy_name(const struct symtab *table, const struct symbol *symbol)
{
	const char *version;

	return entry_copy_name(table, &table->entries.items[symbol->entry], &version);
}

bool symtab_locate(const struct symtab *table, uint64_t address, uint32_t tick,
		   struct symbol *symbol)
{
	const struct entry *entry = table ? entries_find(table, address, tick) : NULL;

	if (entry)
		outline(table, entry, symbol);
	return entry;
}

bool symtab_find(const struct symtab *table, uint64_t address, uint32_t tick, struct symbol *symbol)
{
	const struct entry *entry = table ? entries_find(table, address, tick) : NULL;

	if (entry)
		entry_to_symbol(table, entry, symbol);
	return entry;
}

bool symtab_is_whole(const struct symtab *table)
{
	return !table || !table->unread.count;
}
