/* What the source calls a function, and where it declares it. */
#pragma once

#include "sources/symbolize/dwarf/child/unit.h"

/* Follows the entry's abstract origin and specification. It leaves copy at 0. */
struct source_function function_describe(struct dwarf_unit *unit, const uint8_t *entry);
/* The same, for the name alone. */
const char *function_name(struct dwarf_unit *unit, const uint8_t *entry);
/* Whether it is a name of C++, Rust or D. */
bool is_mangled(const char *name);
