/* Symbol names as people read them. Each function returns text to free. */
#pragma once

#include "core/base/common.h"

/* The full name: C++, Rust and D demangled, anything else as it is. */
char *name_demangle(const char *name);
/* A demangled name in about that many columns, with the function's own name kept visible. */
char *name_shorten(const char *name, size_t columns, const char *ellipsis);
/* Whether the user's text means this demangled name: whole, or less its parameters or hash. */
bool name_matches(const char *demangled, const char *wanted);
