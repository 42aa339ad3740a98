#include "core/symbols/aliases.h"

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
