/* The addresses and range lists of entries. */
#pragma once

#include "sources/symbolize/dwarf/child/unit.h"

/* 0 if the entry lacks the field. */
uint64_t die_address(const struct die *die, enum die_field field);
/* Adds the addresses that it covers, less those of code that the linker discarded. */
void die_add_ranges(const struct die *die, struct range_map *map, uint32_t value);
