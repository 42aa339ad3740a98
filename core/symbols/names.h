/* Symbol names as people read them. Text that is returned is to be freed. */
#pragma once

#include "core/base/common.h"

/* The full name: C++, Rust and D demangled, anything else as it is. */
char *name_demangle(const char *name);
/* A demangled name in about that many columns, with the function's own name kept visible. */
char *name_shorten(const char *name, size_t columns, const char *ellipsis);
/* Likewise a name that has no syntax but its dots, as in Python, Java and JavaScript. */
char *name_shorten_dotted(const char *name, size_t columns, const char *ellipsis);
/* Whether the user's text means this demangled name: whole, or less its parameters or hash. */
bool name_matches(const char *demangled, const char *wanted);

struct spelling {
	const char *text;
	size_t length;
};

struct spellings {
	struct spelling items[10];
	size_t count;
	char *method; /* Type::method for Rust's <Type as Trait>::method; or NULL */
};

/* The forms of a demangled name that name_matches accepts. They point into the name. */
struct spellings name_spellings(const char *demangled);
void spellings_deinit(struct spellings *spellings);
/* The length of a name less the "::h0123456789abcdef" that some tools leave on Rust's. */
size_t name_length_less_hash(const char *name);
