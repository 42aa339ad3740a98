#include "sources/perfdata/ordering.h"

#include "core/model/record.h"

#include <assert.h>

/* Sizes are those of records in the core's reorder queue. */
enum {
	RECORD_OVERHEAD = sizeof(struct record) + 3 * sizeof(uint64_t),
	BLOCK_BYTES = 128 << 10,
	SHORT_ROUND_BYTES = 16 << 20,
	/* Two rounds are queued at a time, so one that grows to this size counts as finished. */
	ROUND_BYTES_LIMIT = 128 << 20,
};

void ordering_prescan(struct perfdata_ordering *ordering, size_t size, uint64_t time)
{
	const size_t block = ordering->prescanned_bytes / BLOCK_BYTES;

	if (block == ordering->oldest.count)
		array_push(&ordering->oldest, NO_TIME);
	ordering->oldest.items[block] = MIN(ordering->oldest.items[block], time);
	ordering->prescanned_bytes += size + RECORD_OVERHEAD;
}

bool ordering_can_skip_prescan(const struct perfdata_ordering *ordering)
{
	return ordering->prescanned_bytes <= SHORT_ROUND_BYTES;
}

void ordering_end_prescan(struct perfdata_ordering *ordering, bool complete)
{
	uint64_t *oldest = ordering->oldest.items;

	assert(!ordering->bytes); /* the pre-scan precedes the first ordering_add */
	for (size_t block = ordering->oldest.count; block > 1; block--)
		oldest[block - 2] = MIN(oldest[block - 2], oldest[block - 1]);
	if (!complete)
		array_free(&ordering->oldest);
}

static void end_round(struct perfdata_ordering *ordering)
{
	ordering->horizon = MAX(ordering->horizon, ordering->newest_at_mark);
	ordering->newest_at_mark = ordering->newest;
	ordering->bytes_at_mark = ordering->bytes;
}

void ordering_add(struct perfdata_ordering *ordering, size_t size, uint64_t time)
{
	ordering->bytes += size + RECORD_OVERHEAD;
	if (time != NO_TIME)
		ordering->newest = MAX(ordering->newest, time);

	const size_t block = ordering->bytes / BLOCK_BYTES;

	if (block < ordering->oldest.count)
		ordering->horizon =
			CLAMP(ordering->oldest.items[block], ordering->horizon, ordering->newest);
	if (ordering->bytes - ordering->bytes_at_mark >= ROUND_BYTES_LIMIT)
		end_round(ordering);
}

void ordering_finish_round(struct perfdata_ordering *ordering)
{
	if (!ordering->oldest.count)
		end_round(ordering);
}

void ordering_deinit(struct perfdata_ordering *ordering)
{
	array_free(&ordering->oldest);
}
