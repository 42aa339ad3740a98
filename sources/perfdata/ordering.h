/*
 * Tracks the time up to which a stream of records is complete. perf drains one CPU's ring after
 * another, and ends each round with FINISHED_ROUND: nothing after the next such mark is older than
 * the newest record before this one. A file without marks is pre-scanned instead. Starts zeroed.
 */
#pragma once

#include "core/base/array.h"

struct perfdata_ordering {
	uint64_t horizon; /* no older record is still to come */
	uint64_t newest, newest_at_mark;
	uint64_t bytes, bytes_at_mark;
	/* From the pre-scan: for each block, the oldest time in it or after it. */
	ARRAY(uint64_t) oldest;
	uint64_t prescanned_bytes;
};

#define NO_TIME UINT64_MAX

/* Takes each record of the stream, in a separate pass. */
void ordering_prescan(struct perfdata_ordering *ordering, size_t size, uint64_t time);
/* Whether a mark at this point shows that rounds are short enough to skip the pre-scan. */
bool ordering_can_skip_prescan(const struct perfdata_ordering *ordering);
/* Discards a pre-scan that stopped before the end of the stream. */
void ordering_end_prescan(struct perfdata_ordering *ordering, bool complete);

void ordering_add(struct perfdata_ordering *ordering, size_t size, uint64_t time);
void ordering_finish_round(struct perfdata_ordering *ordering);
void ordering_deinit(struct perfdata_ordering *ordering);
