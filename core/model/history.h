/* The intervals of a run. Within a budget of bytes: old ones are merged, never dropped. */
#pragma once

#include "core/model/interval.h"

/* Neighbouring intervals, oldest first. It holds them, so it outlasts changes to the history. */
struct span {
	ARRAY(struct interval *) intervals;
};

void span_copy(struct span *copy, const struct span *span);
/* Adds the interval, and drops those that ended that long before it or longer. */
void span_slide(struct span *span, struct interval *interval, uint64_t length);
void span_deinit(struct span *span);
/* The time within it in which nothing was recorded. */
uint64_t span_gaps(const struct span *span);
/* Without its gaps. */
double span_seconds(const struct span *span);
/* Brings its frames up to date. The result changes whenever they or its intervals do. */
uint64_t span_version(const struct span *span);
/* Adds those of its intervals to the table. */
void span_signals(const struct span *span, struct signal_table *sum);
/* 0 for an empty span. */
uint64_t span_start(const struct span *span);
uint64_t span_end(const struct span *span);

/* The bytes that a live run's history may take. */
size_t history_budget_for(int cpus);

struct history {
	struct span all;
	struct span replaced; /* merged away, but still in a span that someone holds */
	size_t budget; /* SIZE_MAX keeps every detail, and merges to stay small: for summaries */
	size_t bytes;
	size_t merge_limit; /* unless 0, a summary's intervals are resampled to so many bytes */
	bool is_resampled;  /* by that limit */
	uint64_t window;    /* unless 0, it keeps only the last so much time, and merges nothing */
	uint64_t fence;	    /* no merge crosses this time: where the user last zeroed */
};

/* Takes the interval. */
void history_add(struct history *history, struct interval *interval);
/* Brings up to date the frames of every interval that has one of these DSOs, given by serial. */
void history_symbolize(const struct history *history, const struct idmap *dsos);
void history_deinit(struct history *history);
/*
 * The intervals that end by `end` and start no sooner than `floor`, going back about `length`:
 * at least one, if any is within those bounds. UINT64_MAX serves as "now" and as "all".
 */
void history_span(const struct history *history, uint64_t floor, uint64_t end, uint64_t length,
		  struct span *span);
