/* Finds which of many address ranges, that may nest or overlap, holds an address. */
#pragma once

#include "core/base/array.h"

struct mapped_range {
	uint64_t start, end;
	uint32_t value;
	uint32_t outer; /* 1 + the index of the latest earlier range that holds start; or 0 */
};

/* A zeroed one is empty. Add ranges in any order, finish it, then search. */
struct range_map {
	ARRAY(struct mapped_range) ranges;
};

void range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint32_t value);
void range_map_finish(struct range_map *map);
/* Of the ranges that hold the address, the one with the highest value; or NULL. */
const struct mapped_range *range_map_find(const struct range_map *map, uint64_t address);
