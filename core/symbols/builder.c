#include "core/symbols/builder.h"

#include "core/base/sort.h"
#include "core/symbols/table.h"

enum {
	NAME_BYTES_LIMIT = 256 << 20
};

struct symtab *symtab_create(void)
{
	struct symtab *table = NEW(struct symtab);

	table->references = 1;
	pthread_mutex_init(&table->texts_lock, NULL);
	pthread_mutex_init(&table->by_name_lock, NULL);
	return table;
}

struct symtab *symtab_create_generated(const struct symtab *earlier)
{
	struct symtab *table = symtab_create();

	table->generated = true;
	if (!earlier)
		return table;
	table->entries = earlier->entries;
	table->entries.items = mem_copy(earlier->entries.items, array_bytes(&earlier->entries));
	table->births = earlier->births;
	table->births.items = mem_copy(earlier->births.items, array_bytes(&earlier->births));
	name_pool_copy(&table->names, &earlier->names);
	return table;
}

struct symtab *symtab_hold(struct symtab *table)
{
	if (table)
		table->references++;
	return table;
}

void symtab_release(struct symtab *table)
{
	if (!table || --table->references)
		return;
	array_each(text, &table->texts.entries)
		free(text->pointer);
	idmap_deinit(&table->texts);
	array_free(&table->entries);
	array_free(&table->enclosures);
	array_free(&table->steps.counts);
	array_free(&table->births);
	array_free(&table->by_name);
	name_pool_deinit(&table->names);
	free(table);
}

/* The public name wins: fork, though weak, over __libc_fork, and free over the outdated cfree. */
static unsigned rank_of(const struct new_symbol *symbol, size_t length)
{
	const bool old = symbol->old_version && memchr(symbol->name, '@', length);
	size_t underscores = 0;

	while (underscores < MIN(length, 3) && symbol->name[underscores] == '_')
		underscores++;
	return (symbol->binding != BINDING_LOCAL ? RANK_EXPORTED : 0) + (old ? 0 : RANK_CURRENT) +
	       (3 - underscores) * RANK_PLAIN +
	       (symbol->binding == BINDING_GLOBAL ? RANK_STRONG : 0);
}

bool symtab_add(struct symtab *table, const struct new_symbol *symbol)
{
	struct entry entry = {
		.start = symbol->start,
		.size = MIN(MIN(symbol->size, UINT64_MAX - symbol->start), ENTRY_SIZE_LIMIT),
		.name = NO_NAME,
		.open_ended = symbol->open_ended,
		.name_only = symbol->name_only,
		.idle = symbol->idle,
	};

	if (MAX(table->entries.count, table->names.count) >= NO_NAME ||
	    table->names.bytes.count >= NAME_BYTES_LIMIT)
		return false;
	if (symbol->name) {
		const size_t length = symbol->length ? symbol->length : strlen(symbol->name);

		entry.rank = rank_of(symbol, length);
		entry.name = name_pool_add(&table->names, symbol->name, length);
	}
	if (table->generated)
		array_push(&table->births, symbol->born);
	array_push(&table->entries, entry);
	return true;
}

void symtab_end_last(struct symtab *table, uint64_t address)
{
	struct entry *entries = table->entries.items;
	const size_t count = table->entries.count;

	for (size_t i = count; i-- && entries[i].start == entries[count - 1].start;) {
		if (!entries[i].open_ended || address - entries[i].start - 1 >= entries[i].size)
			break;
		entries[i].size = address - entries[i].start;
	}
}

void symtab_mark_idle(struct symtab *table, uint64_t start, uint64_t end)
{
	array_each(entry, &table->entries)
		entry->idle |= entry->start >= start && entry->start < end;
}

void symtab_checkpoint(struct symtab *table)
{
	const size_t steps = table->steps.counts.count;

	if (steps && table->steps.counts.items[steps - 1] == table->entries.count)
		return;
	array_sort_by_key(&table->entries);
	entries_index(table);
}

bool symtab_has_start(const struct symtab *table, uint64_t address)
{
	const struct entry *last = entries_last_up_to(table, address);

	return last && last->start == address && !last->open_ended && entry_reach(last) > address;
}
