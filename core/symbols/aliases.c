/* Which of one function's names to show. */
#include "core/symbols/table.h"

#include <assert.h>
#include <string.h>

/* The public name wins: fork, though weak, over __libc_fork, and free over the outdated cfree. */
unsigned name_rank(const char *name, size_t length, bool old_version)
{
	size_t underscores = 0;

	while (underscores < MIN(length, 3) && name[underscores] == '_')
		underscores++;
	return (old_version && memchr(name, '@', length) ? 0 : RANK_CURRENT) +
	       (3 - underscores) * RANK_PLAIN;
}

int alias_compare(const struct alias *a, const struct alias *b)
{
	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	if (rank_is_of_mangled(a->rank))
		return COMPARE(b->order, a->order);
	return COMPARE(strlen(b->text), strlen(a->text)) ?: strcmp(b->text, a->text);
}

/* The first of the unread entries with the same extent as this one, which is the last of them. */
static const struct entry *first_alias(const struct symtab *table, const struct entry *last)
{
	enum {
		ALIAS_LIMIT = 64 /* linkers fold thousands of empty functions into one */
	};
	const struct entry *first = last;

	assert(last->in_file);
	while (first > table->entries.items && last - first < ALIAS_LIMIT && first[-1].in_file &&
	       first[-1].start == last->start && entry_end(first - 1) == entry_end(last))
		first--;
	return first;
}

void symtab_list_unread(const struct symtab *table, uint64_t address, struct idmap *names)
{
	const struct entry *last = entries_find(table, address, 0);

	for (const struct entry *entry = first_alias(table, last); entry <= last; entry++)
		idmap_put(names, table->unread.items[entry->name]);
}

char *symtab_choose_name(const struct symtab *table, uint64_t address, const struct idmap *names)
{
	const struct entry *last = entries_find(table, address, 0);
	struct alias best = {};

	for (const struct entry *entry = first_alias(table, last); entry <= last; entry++) {
		const uint32_t offset = table->unread.items[entry->name];
		const struct unread_name *name = idmap_pointer(names, offset);

		if (!name)
			continue;

		const struct alias alias = {
			name->text,
			(entry->rank & RANK_OF_BINDING) +
				name_rank(name->text, strlen(name->text), name->old_version),
			offset,
		};

		if (!best.text || alias_compare(&alias, &best) > 0)
			best = alias;
	}

	char *text = mem_strdup(best.text);

	if (text)
		name_split_version(text, best.rank);
	return text;
}
