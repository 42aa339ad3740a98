/* Symbol names as people read them. Text that is returned is to be freed. */
#pragma once

#include "core/base/common.h"

/* The full name: C++, Rust and D demangled, anything else as it is. */
char *name_demangle(const char *name);
/* A demangled name in about that many columns, with the function's own name kept visible. */
char *name_shorten(const char *name, size_t columns, const char *ellipsis);
/* Whether the user's text means this demangled name: whole, or less its parameters or hash. */
bool name_matches(const char *demangled, const char *wanted);

enum {
	SPELLING_LIMIT = 5
};

struct spelling {
	const char *text;
	size_t length;
};

/* The different parts of a demangled name that name_matches accepts; returns how many. */
size_t name_spellings(const char *demangled, struct spelling spellings[SPELLING_LIMIT]);
/* The length of a name less the "::h0123456789abcdef" that some tools leave on Rust's. */
size_t name_length_less_hash(const char *name);
