#include "core/base/array.h"

void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	const size_t grown = *capacity + *capacity / 2 + 4;

	*capacity = MAX(wanted, grown);
	return mem_resize(items, *capacity, item_size);
}
