#include "core/base/sort.h"

#include <assert.h>
#include <string.h>

typedef uint64_t __attribute__((may_alias)) word;

enum {
	DIGIT_BITS = 9,
	FEW = 16,
};

#define INLINED static inline __attribute__((always_inline))

static void radix_sort(word *items, uint32_t count, size_t width);

INLINED void swap(word *a, word *b, size_t width)
{
	for (size_t i = 0; i < width; i++) {
		const word kept = a[i];

		a[i] = b[i];
		b[i] = kept;
	}
}

INLINED void insertion_sort(word *items, uint32_t count, size_t width)
{
	for (size_t i = 1; i < count; i++)
		for (word *item = items + i * width; item > items && *(item - width) > *item;
		     item -= width)
			swap(item - width, item, width);
}

/* Each pass swaps every misplaced item into its bucket, so that no swap depends on the last. */
INLINED void distribute(word *items, size_t width, uint64_t low, int shift, const uint32_t *ends,
			size_t buckets)
{
	uint32_t next[1 << DIGIT_BITS];
	uint16_t unfilled[1 << DIGIT_BITS];

	for (size_t bucket = 0; bucket < buckets; bucket++) {
		next[bucket] = bucket ? ends[bucket - 1] : 0;
		unfilled[bucket] = bucket;
	}
	for (size_t left = 0; buckets > 1; buckets = left, left = 0)
		for (size_t i = 0; i < buckets; i++) {
			const size_t bucket = unfilled[i];

			for (word *item = items + next[bucket] * width;
			     item < items + ends[bucket] * width; item += width)
				swap(item, items + next[(*item - low) >> shift]++ * width, width);
			unfilled[left] = bucket;
			left += next[bucket] < ends[bucket];
		}
}

INLINED void sort_words(word *items, uint32_t count, size_t width)
{
	uint64_t low = UINT64_MAX, high = 0;
	bool sorted = true;

	for (const word *item = items; item < items + count * width; item += width) {
		sorted &= *item >= high;
		low = MIN(low, *item);
		high = MAX(high, *item);
	}
	if (sorted)
		return;

	const int bits = CLAMP(31 - __builtin_clz(count), 1, DIGIT_BITS);
	const int shift = MAX(64 - __builtin_clzll(high - low) - bits, 0);
	const size_t buckets = ((high - low) >> shift) + 1;
	uint32_t ends[1 << DIGIT_BITS];

	memset(ends, 0, buckets * sizeof(*ends));
	for (const word *item = items; item < items + count * width; item += width)
		ends[(*item - low) >> shift]++;
	for (size_t bucket = 1; bucket < buckets; bucket++)
		ends[bucket] += ends[bucket - 1];
	distribute(items, width, low, shift, ends, buckets);
	for (size_t bucket = 0, first = 0; bucket < buckets; first = ends[bucket++])
		if (ends[bucket] - first > FEW)
			radix_sort(items + first * width, ends[bucket] - first, width);
	insertion_sort(items, count, width);
}

/* With the usual widths as constants, a swap is a few moves. */
static void radix_sort(word *items, uint32_t count, size_t width)
{
	if (width == 2)
		sort_words(items, count, 2);
	else if (width == 3)
		sort_words(items, count, 3);
	else
		sort_words(items, count, width);
}

void sort_by_key(void *items, uint32_t count, size_t item_size)
{
	assert(item_size % sizeof(word) == 0);
	if (count)
		radix_sort(items, count, item_size / sizeof(word));
}
