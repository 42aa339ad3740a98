#include "core/model/history.h"

#include "core/base/clock.h"
#include "core/model/interval.h"
#include "core/model/stack.h"

#include <assert.h>

enum {
	INTERVAL_LIMIT = 1000,
	UNTOUCHED = 6,	       /* the newest, which the default window shows, are never merged */
	SHARES_OF_BUDGET = 96, /* a merged interval may take one, so that this many always fit */
};

void span_copy(struct span *copy, const struct span *span)
{
	*copy = (struct span){};
	array_each(interval, &span->intervals)
		array_push(&copy->intervals, interval_hold(*interval));
}

void span_slide(struct span *span, struct interval *interval, uint64_t length)
{
	array_push(&span->intervals, interval_hold(interval));
	while (span->intervals.items[0]->end + length <= interval->end) {
		interval_release(span->intervals.items[0]);
		array_remove(&span->intervals, 0, 1);
	}
}

void span_deinit(struct span *span)
{
	array_each(interval, &span->intervals)
		interval_release(*interval);
	array_free(&span->intervals);
}

void span_signals(const struct span *span, struct signal_table *sum)
{
	array_each(interval, &span->intervals)
		signal_table_add_all(sum, &(*interval)->signals);
}

uint64_t span_start(const struct span *span)
{
	return span->intervals.count ? span->intervals.items[0]->start : 0;
}

uint64_t span_end(const struct span *span)
{
	return span->intervals.count ? span->intervals.items[span->intervals.count - 1]->end : 0;
}

uint64_t span_gaps(const struct span *span)
{
	uint64_t gaps = 0, reached = span_start(span);

	array_each(at, &span->intervals) {
		gaps += (*at)->gaps + ((*at)->start - MIN(reached, (*at)->start));
		reached = (*at)->end;
	}
	return gaps;
}

double span_seconds(const struct span *span)
{
	return clock_seconds(span_end(span) - span_start(span) - span_gaps(span));
}

uint64_t span_version(const struct span *span)
{
	uint64_t version = 0;

	array_each(at, &span->intervals) {
		interval_symbolize(*at);
		version = hash_mix(hash_mix(hash_mix(version, (*at)->start), (*at)->end),
				   (*at)->answers->version);
	}
	return version;
}

size_t history_budget_for(int cpus)
{
	enum {
		SMALLEST = 16 << 20,
		BYTES_A_CPU = 256 << 10
	};

	return MAX(SMALLEST, (size_t)cpus * BYTES_A_CPU);
}

static void drop_unused(struct span *span)
{
	for (size_t i = span->intervals.count; i--;) {
		if (span->intervals.items[i]->references == 1) {
			interval_release(span->intervals.items[i]);
			array_remove(&span->intervals, i, 1);
		}
	}
}

static void symbolize_generated(const struct interval *interval)
{
	array_each(dso, &interval->dsos) {
		if (dso_is_generated(*dso)) {
			interval_symbolize(interval);
			return;
		}
	}
}

static void merge_pair(struct history *history, size_t older, size_t limit)
{
	struct interval **pair = &history->all.intervals.items[older];

	symbolize_generated(pair[0]);
	symbolize_generated(pair[1]);

	struct interval *merged = interval_merge(pair[0], pair[1], limit);

	history->bytes +=
		interval_bytes(merged) - interval_bytes(pair[0]) - interval_bytes(pair[1]);
	array_push(&history->replaced.intervals, pair[0]);
	array_push(&history->replaced.intervals, pair[1]);
	drop_unused(&history->replaced);
	pair[0] = merged;
	array_remove(&history->all.intervals, older + 1, 1);
}

/* The pair that is shortest for its age, so that resolution falls evenly with age; or -1. */
static ssize_t cheapest_pair(const struct history *history)
{
	struct interval *const *all = history->all.intervals.items;
	const uint64_t now = span_end(&history->all);
	ssize_t best = -1;
	double best_cost = 0;

	for (size_t i = 0; i + 1 + UNTOUCHED < history->all.intervals.count; i++) {
		const uint64_t start = all[i]->start, end = all[i + 1]->end;
		const double cost = (double)(end - start) / (double)(now - end + 1);
		const bool fenced = start < history->fence && all[i + 1]->start >= history->fence;

		if (!fenced && (best < 0 || cost < best_cost)) {
			best = (ssize_t)i;
			best_cost = cost;
		}
	}
	return best;
}

static void keep_within_budget(struct history *history)
{
	enum {
		FEWEST = 24
	}; /* rewinding stays possible, even if the newest alone pass the budget */

	while (history->all.intervals.count > FEWEST &&
	       (history->bytes > history->budget ||
		history->all.intervals.count > INTERVAL_LIMIT)) {
		const ssize_t older = cheapest_pair(history);

		if (older < 0)
			return;
		merge_pair(history, older, history->budget / SHARES_OF_BUDGET);
	}
}

/* Merging only intervals of similar size copies each cell a logarithmic number of times. */
static void compact(struct history *history)
{
	const size_t limit = history->merge_limit ?: SIZE_MAX;

	for (size_t count; (count = history->all.intervals.count) > 2;) {
		struct interval *const *pair = &history->all.intervals.items[count - 3];

		if (pair[0]->cells.count > 2 * pair[1]->cells.count)
			return;
		history->is_resampled |= interval_bytes(pair[0]) + interval_bytes(pair[1]) > limit;
		merge_pair(history, count - 3, limit);
	}
}

static void keep_within_window(struct history *history)
{
	while (history->all.intervals.count > 1) {
		struct interval *oldest = history->all.intervals.items[0];

		if (span_end(&history->all) - oldest->end / 2 - oldest->start / 2 <=
		    history->window)
			return;
		history->bytes -= MIN(history->bytes, interval_bytes(oldest));
		interval_release(oldest);
		array_remove(&history->all.intervals, 0, 1);
	}
}

/* A process is known to be short-lived only when it exits, so this goes back over its life. */
static void mark_short_lives(const struct history *history, struct interval *newest)
{
	for (size_t i = history->all.intervals.count; newest->short_lives.entries.count && i--;) {
		struct interval *interval = history->all.intervals.items[i];

		if (interval->end + SHORT_LIFE < newest->start)
			break;
		array_each(thread, &interval->threads) {
			const struct idmap_entry *life =
				idmap_find(&newest->short_lives, thread->life);

			if (life) {
				thread->short_lived = life->number;
				interval->marked_threads++;
			}
		}
	}
	if (history->all.intervals.count > 1)
		idmap_deinit(&history->all.intervals.items[history->all.intervals.count - 2]
				      ->short_lives);
}

void history_add(struct history *history, struct interval *interval)
{
	assert(interval->start >= span_start(&history->all));
	array_push(&history->all.intervals, interval);
	mark_short_lives(history, interval);
	history->bytes += interval_bytes(interval);
	if (history->window)
		keep_within_window(history);
	else if (history->budget == SIZE_MAX)
		compact(history);
	else
		keep_within_budget(history);
}

void history_deinit(struct history *history)
{
	span_deinit(&history->all);
	span_deinit(&history->replaced);
	history->bytes = 0;
}

void history_span(const struct history *history, uint64_t floor, uint64_t end, uint64_t length,
		  struct span *span)
{
	struct interval *const *all = history->all.intervals.items;
	size_t last = history->all.intervals.count;

	while (last && all[last - 1]->end > end)
		last--;

	size_t first = last;

	for (; first && all[first - 1]->start >= floor; first--) {
		const struct interval *next = all[first - 1];
		const uint64_t to_middle = all[last - 1]->end - next->end / 2 - next->start / 2;

		if (first < last && to_middle > length)
			break;
	}
	*span = (struct span){};
	for (; first < last; first++)
		array_push(&span->intervals, interval_hold(all[first]));
}

static void symbolize_span(const struct span *span, const struct idmap *dsos)
{
	array_each(interval, &span->intervals)
		array_each(dso, &(*interval)->dsos)
			if (idmap_find(dsos, (*dso)->serial)) {
				interval_symbolize(*interval);
				break;
			}
}

void history_symbolize(const struct history *history, const struct idmap *dsos)
{
	symbolize_span(&history->all, dsos);
	symbolize_span(&history->replaced, dsos);
}
