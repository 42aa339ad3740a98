#include "sources/symbolize/dwarf/child/range_map.h"

void range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint32_t value)
{
	if (start < end)
		array_push(&map->ranges, (struct mapped_range){ start, end, .value = value });
}

static int compare_ranges(const void *first, const void *second)
{
	const struct mapped_range *a = first, *b = second;

	return COMPARE(a->start, b->start) ?: COMPARE(a->value, b->value);
}

void range_map_finish(struct range_map *map)
{
	array_trim(&map->ranges);
	array_sort(&map->ranges, compare_ranges);

	struct mapped_range *ranges = map->ranges.items;

	for (uint32_t i = 0; i < map->ranges.count; i++) {
		uint32_t outer = i;

		while (outer && ranges[outer - 1].end <= ranges[i].start)
			outer = ranges[outer - 1].outer;
		ranges[i].outer = outer;
	}
}

const struct mapped_range *range_map_find(const struct range_map *map, uint64_t address)
{
	const struct mapped_range *ranges = map->ranges.items, *best = NULL;
	size_t low = 0, high = map->ranges.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (ranges[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low; low = ranges[low - 1].outer)
		if (address < ranges[low - 1].end && (!best || ranges[low - 1].value > best->value))
			best = &ranges[low - 1];
	return best;
}
