#include "tui/screen/state/period.h"

#include "core/base/clock.h"

#include <math.h>

void period_deinit(struct period *period)
{
	span_deinit(&period->span);
	span_deinit(&period->trend);
	span_deinit(&period->baseline);
}

/* The period moves by the marks, or where there are none by history's intervals. */
static size_t slot_count(const struct period *period)
{
	return period->marks ? period->marks->all.count : period->history->all.intervals.count;
}

static struct mark slot_at(const struct period *period, size_t index)
{
	if (period->marks)
		return period->marks->all.items[index];

	const struct interval *interval = period->history->all.intervals.items[index];

	return (struct mark){ interval->start, .end = interval->end };
}

static size_t intervals_before(const struct span *span, uint64_t time)
{
	return array_bisect(interval, &span->intervals, (*interval)->start < time);
}

/* How many start before that time. */
static size_t slots_before(const struct period *period, uint64_t time)
{
	return period->marks ? array_bisect(mark, &period->marks->all, mark->start < time)
			     : intervals_before(&period->history->all, time);
}

uint64_t period_origin(const struct period *period)
{
	return slot_count(period) ? slot_at(period, 0).start : 0;
}

static uint64_t newest_end(const struct period *period)
{
	return slot_count(period) ? slot_at(period, slot_count(period) - 1).end : 0;
}

uint64_t period_target(const struct period *period)
{
	return period->state == PERIOD_LATEST ? newest_end(period) : period->target;
}

uint64_t period_window(const struct period *period)
{
	/* A sum from the very start would hardly change from one step to the next. */
	return period->state == PERIOD_REWOUND && (period->narrowed || period->window == WINDOW_ALL)
		       ? SECOND
		       : period->window;
}

uint64_t period_interval(const struct period *period)
{
	enum {
		NEIGHBOURS = 5
	};
	const size_t end = MIN(MAX(slots_before(period, period_target(period)), NEIGHBOURS),
			       slot_count(period));
	const size_t count = MIN(end, NEIGHBOURS);
	uint64_t lengths[NEIGHBOURS] = {};

	/* The median, as a run's first and last are short, and a stall makes a long one. */
	for (size_t i = 0; i < count; i++) {
		const struct mark slot = slot_at(period, end - 1 - i);
		size_t place = i;

		for (; place && lengths[place - 1] > slot.end - slot.start; place--)
			lengths[place] = lengths[place - 1];
		lengths[place] = slot.end - slot.start;
	}
	return MAX(lengths[count / 2], 1);
}

size_t period_stride(const struct period *period)
{
	if (!period->marks)
		return 1;

	const uint64_t interval = period_interval(period);
	const uint64_t count = MIN(period_window(period) / interval, slot_count(period));
	const uint64_t least =
		MIN((period->least_step + interval / 2) / interval, slot_count(period));

	return MAX(MAX((count + TREND_CELLS / 2) / TREND_CELLS, least), 1);
}

const struct mark *period_gap(const struct period *period)
{
	const uint64_t target = period_target(period);
	const size_t count = slots_before(period, target);

	if (!period->marks || !count || count == slot_count(period))
		return NULL;

	const uint64_t end = slot_at(period, count - 1).end;

	return target > end && target - end >= period_window(period)
		       ? &period->marks->all.items[count]
		       : NULL;
}

static void replace_span(const struct period *period, struct span *span, uint64_t floor,
			 uint64_t end, uint64_t length)
{
	span_deinit(span);
	*span = (struct span){};
	history_span(period->history, floor, end, length, span);
}

static bool history_has_window(const struct period *period)
{
	const uint64_t target = period_target(period);
	const size_t count = slots_before(period, target);

	return !period->marks || !count ||
	       period->held.to >= MIN(target, slot_at(period, count - 1).end);
}

/* Ten intervals back, unless there is a gap before that. */
static uint64_t trend_start(const struct span *all, size_t last)
{
	struct interval *const *intervals = all->intervals.items;
	size_t first = last;

	while (first && last - first + 1 < TREND_CELLS &&
	       intervals[first - 1]->end == intervals[first]->start)
		first--;
	return intervals[first]->start;
}

void period_choose_spans(struct period *period)
{
	const struct span *all = &period->history->all;
	const uint64_t target = period_target(period);
	const bool in_gap = period_gap(period);

	period->is_current = in_gap || history_has_window(period);
	if (!period->is_current)
		return;

	const size_t count = intervals_before(all, target);

	/* A recorder may have deleted what the marks promised. */
	if (in_gap || !all->intervals.count || (period->marks && !count)) {
		span_deinit(&period->span);
		span_deinit(&period->trend);
		period->end = target;
		return;
	}

	const size_t last = MAX(count, 1) - 1;
	const uint64_t end = all->intervals.items[last]->end;
	const bool before_zero = period->state == PERIOD_REWOUND && end <= period->floor;
	uint64_t start = trend_start(all, last);

	replace_span(period, &period->span, before_zero ? 0 : period->floor, end,
		     period_window(period));
	if (period->span.intervals.count)
		start = MIN(start, span_start(&period->span));
	replace_span(period, &period->trend, start, end, WINDOW_ALL);
	period->end = end;
}

static void apply_choice(struct period *period)
{
	period->narrowed &= period->state == PERIOD_REWOUND;
	period->sought = 0;
	period->is_current = false;
	if (!period->marks)
		period_choose_spans(period);
}

void period_follow(struct period *period)
{
	if (period->state == PERIOD_LATEST)
		apply_choice(period);
}

void period_toggle_freeze(struct period *period)
{
	period->target = period->is_current ? period->end : period_target(period);
	period->state = period->state == PERIOD_LATEST ? PERIOD_FROZEN : PERIOD_LATEST;
	period_follow(period);
}

void period_zero(struct period *period, uint64_t floor)
{
	period->floor = floor;
	period->state = PERIOD_LATEST;
	apply_choice(period);
}

/* Of a recording, a second stands for one interval, whatever its length. */
static bool offers_window(const struct period *period, uint64_t window)
{
	if (window == WINDOW_ALL)
		return !period->marks || period->state != PERIOD_REWOUND;
	if (period->marks && window > SECOND && window < period_interval(period) * 3 / 2)
		return false;
	return window <= 30 * SECOND ||
	       (period->is_recording && window < newest_end(period) - period_origin(period));
}

void period_step_window(struct period *period, int step)
{
	static const uint64_t windows[] = {
		SECOND,	      5 * SECOND,    30 * SECOND,    60 * SECOND,    300 * SECOND,
		900 * SECOND, 3600 * SECOND, 21600 * SECOND, 86400 * SECOND, WINDOW_ALL,
	};
	const uint64_t present =
		period->marks || period->narrowed ? period_window(period) : period->window;
	uint64_t next = 0, first = 0;

	for (size_t i = 0; i < COUNT_OF(windows) && !next; i++) {
		const uint64_t window = windows[step > 0 ? i : COUNT_OF(windows) - 1 - i];

		if (!offers_window(period, window))
			continue;
		first = first ?: window;
		if (COMPARE(window, present) == step)
			next = window;
	}
	period->window = next ?: first;
	period->narrowed = false;
	apply_choice(period);
}

static void rewind_to(struct period *period, uint64_t target)
{
	if (!slot_count(period))
		return;
	period->state = PERIOD_REWOUND;
	period->target = MAX(target, slot_at(period, 0).end);
	apply_choice(period);
}

static void return_to_latest(struct period *period)
{
	period->state = PERIOD_LATEST;
	apply_choice(period);
}

static void move_by_slots(struct period *period, ptrdiff_t slots)
{
	const uint64_t from = period->marks ? period_target(period) : period->end;
	const size_t count = slots_before(period, from);
	const bool from_gap = count && from > slot_at(period, count - 1).end;
	const ptrdiff_t index = (ptrdiff_t)count - 1 + slots + (from_gap && slots < 0);

	/* Reaching the newest interval is reaching the present. */
	if (slots > 0 && index + 1 >= (ptrdiff_t)slot_count(period))
		return_to_latest(period);
	else if (slot_count(period))
		rewind_to(period, slot_at(period, MAX(index, 0)).end);
}

void period_step(struct period *period, int steps)
{
	/* A window of "all" ends with the first step. */
	struct period rewound = *period;

	rewound.target = period_target(period);
	rewound.state = PERIOD_REWOUND;
	move_by_slots(period, steps * (ptrdiff_t)period_stride(&rewound));
}

void period_leap(struct period *period, int direction)
{
	move_by_slots(period, direction * (ptrdiff_t)MAX(slot_count(period) / 20, 1));
}

void period_seek(struct period *period, uint64_t time)
{
	const size_t count = slots_before(period, time);

	rewind_to(period, count ? MAX(time, slot_at(period, count - 1).end) : 0);
}

void period_seek_edge(struct period *period, int direction)
{
	const uint64_t origin = period_origin(period);
	const uint64_t window =
		period->narrowed || period->window == WINDOW_ALL ? 0 : period->window;

	if (direction > 0)
		return_to_latest(period);
	else
		period_seek(period, origin + MIN(window, newest_end(period) - origin));
}

void period_seek_findings(struct period *period, uint64_t end, uint32_t kinds)
{
	period->narrowed = true;
	rewind_to(period, end);
	period->sought = kinds;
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
	autofree double *measured = mem_alloc(count, sizeof(*measured));

	memset(cells, 0, count * sizeof(*cells));
	for (size_t i = 0; cell_length > 0 && i < span->intervals.count; i++) {
		const double from = (double)(span->intervals.items[i]->start - start) / cell_length;
		const double to = (double)(span->intervals.items[i]->end - start) / cell_length;

		for (size_t cell = (size_t)from; cell < count && (double)cell < to; cell++) {
			const double part = MIN(to, cell + 1.0) - MAX(from, (double)cell);

			if (isnan(rates[i]))
				continue;
			measured[cell] += part;
			cells[cell] += rates[i] * part;
		}
	}
	for (size_t cell = 0; cell < count; cell++)
		cells[cell] = measured[cell] < 0.001 ? NAN : cells[cell] / measured[cell];
}
