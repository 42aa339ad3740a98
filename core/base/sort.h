/* A radix sort, in place: several times as fast as qsort, which also borrows a second array. */
#pragma once

#include "core/base/common.h"

/* Each item is a whole number of uint64_t, and the first of them is its key. Not stable. */
void sort_by_key(void *items, uint32_t count, size_t item_size);

#define array_sort_by_key(array)                                                                   \
	sort_by_key((array)->items, (array)->count, sizeof(*(array)->items))
