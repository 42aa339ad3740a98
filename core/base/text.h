/* Text from outside: numbers in it, and making it safe to show. Nothing here reads the locale. */
#pragma once

#include "core/base/common.h"

#include <string.h>

static inline bool text_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* What follows the prefix, or NULL if the text does not start with it. */
static inline const char *text_after(const char *text, const char *prefix)
{
	const size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix);
/* Cuts the blanks off its end, and returns what follows those at its start. */
char *text_trim(char *text, const char *blanks);
/* The whole text as a number with no sign or blanks. Base 0 is decimal, or hex after 0x. */
bool text_to_u64(const char *text, int base, uint64_t *value);

/* Steps over one UTF-8 character and returns it, or over one byte that is none and returns -1. */
int32_t text_next_char(const char **text);
/* These two return a copy to free, with each offending byte written as \xNN. */
char *text_valid_utf8(const char *text);
/* Also escapes control characters and those that reorder or break lines. */
char *text_printable(const char *text);

/* The edit distance, ignoring case. */
unsigned text_distance(const char *a, const char *b);

/* Finds the candidate that is closest to a mistyped name, if any is close. */
struct suggestion {
	const char *typed;
	const char *best; /* borrowed; or NULL */
	unsigned distance;
};

/* Ignores a NULL candidate. */
void suggestion_consider(struct suggestion *suggestion, const char *candidate);
