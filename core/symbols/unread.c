#include "core/symbols/unread.h"

#include "core/symbols/table.h"

enum {
	ALIAS_LIMIT = 64 /* linkers fold thousands of empty functions into one */
};

/* The first of the entries that only their names tell from this one, which comes last. */
static const struct entry *first_alias(const struct symtab *table, const struct entry *last)
{
	const struct entry *first = last;

	while (first > table->entries.items && last - first < ALIAS_LIMIT && first[-1].in_file &&
	       first[-1].start == last->start && entry_reach(first - 1) == entry_reach(last))
		first--;
	return first;
}

static const struct entry *find_unread(const struct symtab *table, uint64_t address)
{
	const struct entry *entry = entries_find(table, address, 0);

	return entry && entry->in_file && !table->unread.done[entry->name] ? entry : NULL;
}

static uint32_t place_of(const struct symtab *table, const struct entry *entry)
{
	return table->unread.places.items[entry->name];
}

bool symtab_want_name(const struct symtab *table, uint64_t address, struct idmap *places)
{
	const struct entry *last = find_unread(table, address);

	if (!last)
		return false;
	for (const struct entry *entry = first_alias(table, last); entry <= last; entry++)
		idmap_put(places, place_of(table, entry));
	return true;
}

void symtab_supply_name(struct symtab *table, uint64_t address, const struct idmap *places)
{
	const struct entry *last = find_unread(table, address);
	struct alias best = {};

	if (!last)
		return;
	for (const struct entry *entry = first_alias(table, last); entry <= last; entry++) {
		const struct read_name *name = idmap_pointer(places, place_of(table, entry));

		if (!name)
			continue;

		const struct alias alias = {
			name->text,
			(entry->rank & RANK_OF_BINDING) +
				name_rank(name->text, strlen(name->text), name->old_version),
			place_of(table, entry),
		};

		if (!best.text || alias_compare(&alias, &best) > 0)
			best = alias;
	}
	table->unread.done[last->name] = true;
	entry_set_text(table, last, &best);
}

void symtab_give_up_names(struct symtab *table)
{
	table->unread.given_up = true;
}
