/* Decides which symbol each address belongs to: aliases, missing sizes, nesting, reuse. */
#include "core/symbols/builder.h"
#include "core/symbols/table.h"

/* The entries that share a start. */
struct start_group {
	struct entry *first, *end;
	uint64_t start, gap; /* the gap is the distance to the next group */
};

/* How far the symbols before a group reach. */
struct coverage {
	uint64_t named, unnamed;
};

static struct start_group group_at(const struct symtab *table, struct entry *first)
{
	const struct entry *last = table->entries.items + table->entries.count;
	struct start_group group = { first, first, first->start, UINT64_MAX };

	while (group.end < last && group.end->start == group.start)
		group.end++;
	if (group.end < last)
		group.gap = group.end->start - group.start;
	return group;
}

static bool answers(const struct entry *entry)
{
	return entry_end(entry) > entry->start;
}

/*
 * A symbol with no size is a label if it lies inside another. Else it is as long as its unwind
 * entry, or runs up to the next symbol. An unwind entry is kept only where there is no name.
 */
static void settle_sizes(struct start_group group, struct coverage *coverage)
{
	uint64_t sized = 0, extent = 0;
	const bool inside = group.start < coverage->named;
	bool named = false;

	for (const struct entry *entry = group.first; entry < group.end; entry++) {
		if (entry->name == NO_NAME)
			extent = MAX(extent, (uint64_t)entry->size);
		else if (!entry->open_ended && answers(entry))
			sized = MAX(sized, (uint64_t)entry->size);
		named |= entry->name != NO_NAME && answers(entry);
	}
	if (group.start < coverage->unnamed)
		group.gap = MIN(group.gap, coverage->unnamed - group.start);
	for (struct entry *entry = group.first; entry < group.end; entry++) {
		if (entry->name == NO_NAME && (named || inside))
			entry->size = 0;
		else if (entry->open_ended && (sized || inside))
			entry->size = sized, entry->name_only = true;
		else if (entry->open_ended)
			entry->size = MIN((uint64_t)entry->size, extent ? extent : group.gap);

		uint64_t *reach = entry->name == NO_NAME ? &coverage->unnamed : &coverage->named;

		*reach = MAX(*reach, entry_end(entry));
	}
}

/* The worst first: those that no address leads to, then the outer before the inner. */
static int compare_aliases(const void *first, const void *second, void *context)
{
	const struct symtab *table = context;
	const struct entry *a = first, *b = second;

	if (answers(a) != answers(b))
		return COMPARE(answers(a), answers(b));
	if (a->size != b->size)
		return COMPARE(b->size, a->size);
	if (a->in_file != b->in_file)
		return COMPARE(a->in_file, b->in_file);
	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	if (a->in_file)
		return COMPARE(table->unread.items[b->name], table->unread.items[a->name]);
	if (a->name == NO_NAME || b->name == NO_NAME || rank_is_of_mangled(a->rank))
		return COMPARE(b->name, a->name);

	autofree char *a_text = name_pool_text(&table->names, a->name);
	autofree char *b_text = name_pool_text(&table->names, b->name);

	return alias_compare(&(struct alias){ a_text, a->rank, a->name },
			     &(struct alias){ b_text, b->rank, b->name });
}

/* Most groups that are not of one are of two, which qsort is slow at. */
static void order_pair(struct symtab *table, struct entry pair[2])
{
	const struct entry first = pair[0];

	if (compare_aliases(&pair[0], &pair[1], table) > 0) {
		pair[0] = pair[1];
		pair[1] = first;
	}
}

static int compare_arrivals(const void *a, const void *b)
{
	return COMPARE(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

/* Of the codes that came to one address within one tick, only the last can ever be found. */
static void settle_generations(const struct symtab *table, struct start_group group)
{
	qsort(group.first, group.end - group.first, sizeof(*group.first), compare_arrivals);
	for (struct entry *entry = group.first; entry + 1 < group.end; entry++) {
		struct birth *later = &table->births.items[entry[1].name];

		if (table->births.items[entry->name].tick == later->tick) {
			entry->size = 0;
			later->replaces = true;
		}
	}
}

static void drop_empty(struct symtab *table)
{
	size_t kept = 0;

	array_each(entry, &table->entries)
		if (entry->size || (entry->name != NO_NAME && !table->generated))
			table->entries.items[kept++] = *entry;
	table->sorted = table->entries.count = kept;
	entries_index(table);
}

static void link_enclosures(struct symtab *table)
{
	const struct entry *entries = table->entries.items;
	ARRAY(uint32_t) open = {};

	table->enclosures.count = 0;
	for (uint32_t i = 0; i < table->entries.count; i++) {
		while (open.count &&
		       entry_end(&entries[open.items[open.count - 1]]) <= entry_end(&entries[i]))
			open.count--;
		if (open.count)
			array_push(&table->enclosures,
				   (struct enclosure){ i, open.items[open.count - 1] });
		array_push(&open, i);
	}
	array_free(&open);
}

/* Code whose first byte was overwritten within the tick of its birth is gone too. */
static void drop_overwritten(struct symtab *table)
{
	ARRAY(struct entry *) gone = {};
	uint64_t reach = 0;

	array_each(entry, &table->entries) {
		if (entry->start < reach) {
			const uint32_t born = table->births.items[entry->name].tick;
			const struct entry *found = entries_find(table, entry->start, born);

			if (found && found != entry) {
				array_push(&gone, entry);
				table->births.items[found->name].replaces = true;
			}
		}
		reach = MAX(reach, entry_end(entry));
	}
	array_each(entry, &gone)
		(*entry)->size = 0;
	array_free(&gone);
	drop_empty(table);
	link_enclosures(table);
}

void symtab_finish(struct symtab *table)
{
	struct coverage coverage = {};

	symtab_checkpoint(table);
	for (size_t i = 0; i < table->entries.count;) {
		const struct start_group group = group_at(table, &table->entries.items[i]);
		const size_t count = group.end - group.first;

		if (!table->generated)
			settle_sizes(group, &coverage);
		if (count == 2 && !table->generated)
			order_pair(table, group.first);
		else if (count > 1 && table->generated)
			settle_generations(table, group);
		else if (count > 1)
			qsort_r(group.first, count, sizeof(*group.first), compare_aliases, table);
		i += count;
	}
	drop_empty(table);
	link_enclosures(table);
	if (table->generated)
		drop_overwritten(table);
	array_trim(&table->entries);
	array_trim(&table->enclosures);
	array_trim(&table->births);
	name_pool_trim(&table->names);
	array_trim(&table->unread);
}
