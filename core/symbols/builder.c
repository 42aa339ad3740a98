#include "core/symbols/builder.h"

#include "core/base/sort.h"
#include "core/symbols/table.h"

#include <assert.h>

enum {
	NAME_BYTES_LIMIT = 256 << 20,
	NEARBY = 8,
};

struct symtab *symtab_create(void)
{
	struct symtab *table = NEW(struct symtab);

	table->references = 1;
	pthread_mutex_init(&table->texts_lock, NULL);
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
	table->sorted = earlier->sorted;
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
	array_free(&table->unread);
	name_pool_deinit(&table->names);
	free(table);
}

static unsigned binding_rank(enum symbol_binding binding)
{
	return binding == BINDING_GLOBAL ? RANK_EXPORTED + RANK_STRONG
	       : binding == BINDING_WEAK ? RANK_EXPORTED
					 : 0;
}

bool symtab_add(struct symtab *table, const struct new_symbol *symbol)
{
	struct entry entry = {
		.start = symbol->start,
		.size = MIN(MIN(symbol->size, UINT64_MAX - symbol->start), UINT32_MAX),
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

		entry.rank = binding_rank(symbol->binding) +
			     name_rank(symbol->name, length, symbol->old_version);
		entry.name = name_pool_add(&table->names, symbol->name, length);
	} else if (symbol->name_offset) {
		entry.rank = binding_rank(symbol->binding) + RANK_CURRENT;
		entry.name = table->unread.count;
		entry.in_file = true;
		array_push(&table->unread, symbol->name_offset);
	}
	if (table->generated) {
		assert(entry.name == table->births.count); /* births are indexed by name */
		array_push(&table->births, (struct birth){ .tick = symbol->born });
	}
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

void symtab_forget_births(struct symtab *table)
{
	array_each(birth, &table->births)
		birth->tick = 0;
}

void symtab_rewind(struct symtab *table, size_t earlier, size_t later)
{
	struct entry *const end = table->entries.items + table->entries.count;

	for (struct entry *first = table->entries.items, *next; first < end; first = next) {
		uint64_t reach = entry_end(first);
		size_t candidates = 0;
		bool doubtful = false;

		for (next = first; next < end && next->start < reach; next++) {
			reach = MAX(reach, entry_end(next));
			doubtful |= next->name >= earlier && next->name < later;
			if (next->name < later)
				candidates += 1 + table->births.items[next->name].replaces;
		}
		for (struct entry *entry = first; entry < next; entry++)
			if (entry->name >= later || (doubtful && candidates > 1))
				entry->size = 0;
	}
}

/* From the back, so that only the later entries need a copy. */
static void merge_later(struct symtab *table, size_t earlier)
{
	struct entry *entries = table->entries.items;
	size_t left = table->entries.count - earlier;
	autofree struct entry *later = mem_copy(entries + earlier, left * sizeof(*later));

	while (left && earlier) {
		const bool moves = entries[earlier - 1].start > later[left - 1].start;

		entries[earlier + left - 1] = *(moves ? &entries[earlier - 1] : &later[left - 1]);
		earlier -= moves;
		left -= !moves;
	}
	memcpy(entries, later, left * sizeof(*later));
}

void symtab_checkpoint(struct symtab *table)
{
	const size_t earlier = table->sorted;

	if (earlier == table->entries.count)
		return;
	sort_by_key(table->entries.items + earlier, table->entries.count - earlier,
		    sizeof(struct entry));
	if (earlier)
		merge_later(table, earlier);
	table->sorted = table->entries.count;
	table->steps.counts.count = 0;
}

/* Unwind tables ask mostly in order of address, so the answer is a few entries on from the last. */
static const struct entry *last_up_to(struct symtab *table, uint64_t address)
{
	const struct entry *entries = table->entries.items, *last;
	size_t at = table->last_found;

	if (at + NEARBY < table->sorted && entries[at].start <= address &&
	    entries[at + NEARBY].start > address) {
		for (size_t i = 1; i < NEARBY; i++)
			at += entries[table->last_found + i].start <= address;
		return &entries[table->last_found = at];
	}
	if (!table->steps.counts.count)
		entries_index(table);
	last = entries_last_up_to(table, address);
	table->last_found = last ? last - entries : 0;
	return last;
}

bool symtab_has_start(struct symtab *table, uint64_t address)
{
	const struct entry *last = table->sorted ? last_up_to(table, address) : NULL;

	return last && last->start == address && !last->open_ended && entry_end(last) > address;
}
