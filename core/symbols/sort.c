#include "core/symbols/sort.h"

typedef uint64_t __attribute__((may_alias)) word;

enum {
	DIGIT_BITS = 8,
	BUCKETS = 1 << DIGIT_BITS,
	FEW = 24,
};

static inline void swap(word *a, word *b, size_t width)
{
	for (size_t i = 0; i < width; i++) {
		const word kept = a[i];

		a[i] = b[i];
		b[i] = kept;
	}
}

static void insertion_sort(word *items, size_t count, size_t width)
{
	for (size_t i = 1; i < count; i++)
		for (word *item = items + i * width; item > items && *(item - width) > *item;
		     item -= width)
			swap(item - width, item, width);
}

/* Each sweep sends every misplaced item to its bucket, so that no swap waits for the one before. */
static void distribute(word *items, size_t width, uint64_t low, int shift, const size_t *ends)
{
	size_t next[BUCKETS] = {};
	bool moved = true;

	for (size_t bucket = 1; bucket < BUCKETS; bucket++)
		next[bucket] = ends[bucket - 1];
	while (moved) {
		moved = false;
		for (size_t bucket = 0; bucket < BUCKETS; bucket++)
			for (size_t i = next[bucket]; i < ends[bucket]; i++) {
				word *item = items + i * width;

				swap(item, items + next[(*item - low) >> shift]++ * width, width);
				moved = true;
			}
	}
}

static void radix_sort(word *items, size_t count, size_t width)
{
	if (count <= FEW) {
		insertion_sort(items, count, width);
		return;
	}
	uint64_t low = UINT64_MAX, high = 0;
	bool sorted = true;

	for (const word *item = items; item < items + count * width; item += width) {
		sorted &= *item >= high;
		low = MIN(low, *item);
		high = MAX(high, *item);
	}
	if (sorted)
		return;

	const int shift = MAX(64 - __builtin_clzll(high - low) - DIGIT_BITS, 0);
	size_t ends[BUCKETS] = {};

	for (const word *item = items; item < items + count * width; item += width)
		ends[(*item - low) >> shift]++;
	for (size_t bucket = 1; bucket < BUCKETS; bucket++)
		ends[bucket] += ends[bucket - 1];
	distribute(items, width, low, shift, ends);
	for (size_t bucket = 0, first = 0; bucket < BUCKETS; first = ends[bucket++])
		if (ends[bucket] - first > 1)
			radix_sort(items + first * width, ends[bucket] - first, width);
}

void sort_by_key(void *items, size_t count, size_t item_size)
{
	radix_sort(items, count, item_size / sizeof(word));
}
