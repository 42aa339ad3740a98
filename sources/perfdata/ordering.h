/*
 * Tells how far a stream of records is complete. perf writes one CPU's ring after another, and
 * marks each round of the rings: nothing after the next mark is older than the newest before this
 * one. Files without marks are surveyed first. A zeroed ordering is ready for use.
 */
#pragma once

#include "core/base/array.h"

struct ordering {
	uint64_t horizon; /* no older record is still to come */
	uint64_t newest, newest_at_mark;
	uint64_t bytes, bytes_at_mark;
	/* From a survey: for each block, the oldest time in it or after it. */
	ARRAY(uint64_t) oldest;
	uint64_t surveyed_bytes;
};

#define NO_TIME UINT64_MAX

/* Each record of the stream, in a pass of its own before the first ordering_add. */
void ordering_survey(struct ordering *ordering, size_t size, uint64_t time);
/* Whether a mark that was met now shows rounds short enough to make the survey needless. */
bool ordering_can_stop_survey(const struct ordering *ordering);
/* A survey that stopped before the end of the stream is of no use. */
void ordering_end_survey(struct ordering *ordering, bool whole);

void ordering_add(struct ordering *ordering, size_t size, uint64_t time);
void ordering_mark_round(struct ordering *ordering);
void ordering_deinit(struct ordering *ordering);
