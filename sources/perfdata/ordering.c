#include "sources/perfdata/ordering.h"

#include "core/model/record.h"

/* Bytes are counted as the core will hold them. */
enum {
	HOLDING_BYTES = sizeof(struct record) + 3 * sizeof(uint64_t),
	BLOCK_BYTES = 128 << 10,
	SHORT_ROUND_BYTES = 16 << 20,
	/* Two rounds wait in memory, so one that grows to this size is taken as finished. */
	ROUND_BYTES_LIMIT = 128 << 20,
};

void ordering_survey(struct ordering *ordering, size_t size, uint64_t time)
{
	const size_t block = ordering->surveyed_bytes / BLOCK_BYTES;

	if (block == ordering->oldest.count)
		array_push(&ordering->oldest, NO_TIME);
	ordering->oldest.items[block] = MIN(ordering->oldest.items[block], time);
	ordering->surveyed_bytes += size + HOLDING_BYTES;
}

bool ordering_can_stop_survey(const struct ordering *ordering)
{
	return ordering->surveyed_bytes <= SHORT_ROUND_BYTES;
}

void ordering_end_survey(struct ordering *ordering, bool whole)
{
	uint64_t *oldest = ordering->oldest.items;

	for (size_t block = ordering->oldest.count; block > 1; block--)
		oldest[block - 2] = MIN(oldest[block - 2], oldest[block - 1]);
	if (!whole)
		array_free(&ordering->oldest);
}

static void end_round(struct ordering *ordering)
{
	ordering->horizon = MAX(ordering->horizon, ordering->newest_at_mark);
	ordering->newest_at_mark = ordering->newest;
	ordering->bytes_at_mark = ordering->bytes;
}

void ordering_add(struct ordering *ordering, size_t size, uint64_t time)
{
	ordering->bytes += size + HOLDING_BYTES;
	if (time != NO_TIME)
		ordering->newest = MAX(ordering->newest, time);

	const size_t block = ordering->bytes / BLOCK_BYTES;

	if (block < ordering->oldest.count)
		ordering->horizon =
			CLAMP(ordering->oldest.items[block], ordering->horizon, ordering->newest);
	if (ordering->bytes - ordering->bytes_at_mark >= ROUND_BYTES_LIMIT)
		end_round(ordering);
}

void ordering_mark_round(struct ordering *ordering)
{
	if (!ordering->oldest.count)
		end_round(ordering);
}

void ordering_deinit(struct ordering *ordering)
{
	array_free(&ordering->oldest);
}
