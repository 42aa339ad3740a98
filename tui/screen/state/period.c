#include "tui/screen/state/period.h"

#include "core/base/clock.h"

#include <math.h>

void period_deinit(struct period *period)
{
	span_deinit(&period->span);
	span_deinit(&period->trend);
	span_deinit(&period->baseline);
}

/* How many of the history's intervals have ended by that time. */
static size_t intervals_until(const struct period *period, uint64_t time)
{
	const struct span *all = &period->history->all;
	size_t count = all->intervals.count;

	while (count && all->intervals.items[count - 1]->end > time)
		count--;
	return count;
}

static void replace_span(const struct period *period, struct span *span, uint64_t floor,
			 uint64_t end, uint64_t length)
{
	span_deinit(span);
	*span = (struct span){};
	history_span(period->history, floor, end, length, span);
}

static void choose_spans(struct period *period)
{
	const struct span *all = &period->history->all;
	const size_t count =
		intervals_until(period, period->state == PERIOD_LATEST ? UINT64_MAX : period->end);

	if (!all->intervals.count)
		return;

	/* The end may by now lie inside the oldest interval, if that has been merged. */
	const uint64_t end = all->intervals.items[MAX(count, 1) - 1]->end;
	const bool rewound = period->state == PERIOD_REWOUND;
	/* A sum from the very start would hardly change from one step to the next. */
	const uint64_t window = rewound && period->window == WINDOW_ALL ? SECOND : period->window;
	uint64_t trend_start = all->intervals.items[count - MIN(count, TREND_CELLS)]->start;

	replace_span(period, &period->span, rewound && end <= period->floor ? 0 : period->floor,
		     end, window);
	if (period->span.intervals.count)
		trend_start = MIN(trend_start, span_start(&period->span));
	replace_span(period, &period->trend, trend_start, end, WINDOW_ALL);
	period->end = end;
}

void period_follow(struct period *period)
{
	if (period->state == PERIOD_LATEST)
		choose_spans(period);
}

void period_toggle_freeze(struct period *period)
{
	period->state = period->state == PERIOD_LATEST ? PERIOD_FROZEN : PERIOD_LATEST;
	period_follow(period);
}

void period_zero(struct period *period, uint64_t floor)
{
	period->floor = floor;
	period->state = PERIOD_LATEST;
	choose_spans(period);
}

void period_next_window(struct period *period)
{
	static const uint64_t windows[] = { SECOND, 5 * SECOND, 30 * SECOND, WINDOW_ALL };
	size_t next = 0;

	while (next < COUNT_OF(windows) && windows[next] <= period->window)
		next++;
	period->window = windows[next % COUNT_OF(windows)];
	choose_spans(period);
}

static void rewind_to(struct period *period, ptrdiff_t index)
{
	const struct span *all = &period->history->all;

	if (!all->intervals.count)
		return;
	index = MAX(index, 0);
	period->state = (size_t)index < all->intervals.count ? PERIOD_REWOUND : PERIOD_LATEST;
	if (period->state == PERIOD_REWOUND)
		period->end = all->intervals.items[index]->end;
	choose_spans(period);
}

void period_step(struct period *period, int steps)
{
	const ptrdiff_t index = (ptrdiff_t)intervals_until(period, period->end) - 1 + steps;
	const bool newest = index + 1 >= (ptrdiff_t)period->history->all.intervals.count;

	/* Reaching the newest interval is reaching the present. */
	rewind_to(period, steps > 0 && newest ? index + 1 : index);
}

void period_seek(struct period *period, uint64_t time)
{
	rewind_to(period, (ptrdiff_t)intervals_until(period, time));
}

void period_toggle_baseline(struct period *period)
{
	const bool had_one = period_has_baseline(period);

	span_deinit(&period->baseline);
	period->baseline = (struct span){};
	period->baseline_changes++;
	if (!had_one)
		span_copy(&period->baseline, &period->span);
}

/* 1 if it has stacks, -1 if it has only samples with none, and 0 with no samples. */
static int stacks_in(const struct interval *interval, const struct sampled_event *event)
{
	const int index = interval_find_event(interval, event);
	int found = 0;

	array_each(cell, &interval->cells) {
		if (cell->event == index && cell->flags & CELL_HAS_STACK)
			return 1;
		if (cell->event == index)
			found = -1;
	}
	return found;
}

void span_keep_stacks(struct span *span, const struct sampled_event *event)
{
	struct interval **intervals = span->intervals.items;
	size_t end = span->intervals.count, first;

	while (end && stacks_in(intervals[end - 1], event) <= 0)
		end--;
	if (!end)
		return;
	for (first = end; first && stacks_in(intervals[first - 1], event) >= 0;)
		first--;
	while (end < span->intervals.count && stacks_in(intervals[end], event) >= 0)
		end++;
	for (size_t i = 0; i < span->intervals.count; i++)
		if (i < first || i >= end)
			interval_release(intervals[i]);
	span->intervals.count = end;
	array_remove(&span->intervals, 0, first);
}

void span_resample(const struct span *span, const double *rates, double *cells, size_t count)
{
	const uint64_t start = span_start(span);
	const double cell_length = (double)(span_end(span) - start) / (double)count;
	autofree double *unmeasured = mem_alloc(count, sizeof(*unmeasured));

	memset(cells, 0, count * sizeof(*cells));
	for (size_t i = 0; cell_length > 0 && i < span->intervals.count; i++) {
		const double from = (double)(span->intervals.items[i]->start - start) / cell_length;
		const double to = (double)(span->intervals.items[i]->end - start) / cell_length;

		for (size_t cell = (size_t)from; cell < count && (double)cell < to; cell++) {
			const double part = MIN(to, cell + 1.0) - MAX(from, (double)cell);

			if (isnan(rates[i]))
				unmeasured[cell] += part;
			else
				cells[cell] += rates[i] * part;
		}
	}
	for (size_t cell = 0; cell < count; cell++)
		cells[cell] = unmeasured[cell] > 0.999 ? NAN : cells[cell] / (1 - unmeasured[cell]);
}
