#include "core/pmu/events/caches.h"

#include "core/base/memory.h"

#include <string.h>

enum {
	SPELLINGS = 5,
	LOADS = 1,
	STORES = 2,
	PREFETCHES = 4,
	OPERATION_SHIFT = 8,
	RESULT_SHIFT = 16,
};

/* Each table is in the kernel's order, and the first spelling is the one that is shown. */
struct word {
	const char *spellings[SPELLINGS];
	unsigned operations; /* those that a cache has */
};

static const struct word caches[] = {
	{ { "L1-dcache", "l1-d", "l1d", "L1-data" }, LOADS | STORES | PREFETCHES },
	{ { "L1-icache", "l1-i", "l1i", "L1-instruction" }, LOADS | PREFETCHES },
	{ { "LLC", "L2" }, LOADS | STORES | PREFETCHES },
	{ { "dTLB", "d-tlb", "Data-TLB" }, LOADS | STORES | PREFETCHES },
	{ { "iTLB", "i-tlb", "Instruction-TLB" }, LOADS },
	{ { "branch", "branches", "bpu", "btb", "bpc" }, LOADS },
	{ { "node" }, LOADS | STORES | PREFETCHES },
};

static const struct word operations[] = {
	{ .spellings = { "load", "loads", "read" } },
	{ .spellings = { "store", "stores", "write" } },
	{ .spellings = { "prefetch", "prefetches", "speculative-read", "speculative-load" } },
};

static const struct word results[] = {
	{ .spellings = { "refs", "Reference", "ops", "access" } },
	{ .spellings = { "misses", "miss" } },
};

/* Steps over one of the words and returns its index, or returns -1. */
static int take_word(const char **text, const struct word *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < SPELLINGS && words[i].spellings[j]; j++) {
			const size_t length = strlen(words[i].spellings[j]);

			if (strncasecmp(*text, words[i].spellings[j], length) == 0 &&
			    ((*text)[length] == '-' || (*text)[length] == '\0')) {
				*text += length;
				return (int)i;
			}
		}
	return -1;
}

bool cache_event_parse(const char *name, uint64_t *config)
{
	const int cache = take_word(&name, caches, COUNT_OF(caches));
	int operation = -1, result = -1;

	if (cache < 0)
		return false;
	while (*name == '-') {
		const char *word = ++name;

		if (operation < 0)
			operation = take_word(&name, operations, COUNT_OF(operations));
		if (name == word && result < 0)
			result = take_word(&name, results, COUNT_OF(results));
		if (name == word)
			return false;
	}
	*config = cache | MAX(operation, 0) << OPERATION_SHIFT | MAX(result, 0) << RESULT_SHIFT;
	return true;
}

bool cache_event_exists(uint64_t config)
{
	const uint8_t cache = config, operation = config >> OPERATION_SHIFT;

	return cache < COUNT_OF(caches) && operation < COUNT_OF(operations) &&
	       config >> RESULT_SHIFT < COUNT_OF(results) &&
	       caches[cache].operations >> operation & 1;
}

char *cache_event_name(uint64_t config)
{
	const char *cache = caches[(uint8_t)config].spellings[0];
	const struct word *operation = &operations[(uint8_t)(config >> OPERATION_SHIFT)];

	if (config >> RESULT_SHIFT)
		return mem_printf("%s-%s-misses", cache, operation->spellings[0]);
	return mem_printf("%s-%s", cache, operation->spellings[1]);
}

bool cache_event_at(size_t index, uint64_t *config)
{
	for (uint64_t cache = 0; cache < COUNT_OF(caches); cache++)
		for (uint64_t operation = 0; operation < COUNT_OF(operations); operation++)
			for (uint64_t result = 0; result < COUNT_OF(results); result++) {
				*config = cache | operation << OPERATION_SHIFT |
					  result << RESULT_SHIFT;
				if (cache_event_exists(*config) && index-- == 0)
					return true;
			}
	return false;
}
