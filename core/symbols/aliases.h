/* Which of one function's names to show. For this folder alone. */
#pragma once

#include "core/base/common.h"

/* What makes one alias better than another, the weightiest last. */
enum alias_rank {
	RANK_STRONG = 1,
	RANK_PLAIN = 2,	  /* counted up to three times: once for each leading underscore it lacks */
	RANK_CURRENT = 8, /* without it, the stored name ends in @VERSION */
	RANK_EXPORTED = 16,
	RANK_OF_BINDING = RANK_STRONG | RANK_EXPORTED,
};

struct alias {
	const char *text;
	unsigned rank;
	uint32_t order; /* in its file */
};

/* The part of the rank that is not the binding's. */
unsigned name_rank(const char *name, size_t length, bool old_version);

/* Mangled names, with their one underscore, have many twins and none is the more public. */
static inline bool rank_is_of_mangled(unsigned rank)
{
	return rank / RANK_PLAIN % 4 == 2;
}

/* Positive if a is the better. It reads the texts only if the ranks are equal and not mangled. */
int alias_compare(const struct alias *a, const struct alias *b);
