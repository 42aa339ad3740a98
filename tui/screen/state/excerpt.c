#include "tui/screen/state/excerpt.h"

#define FIRST_WINDOW (300 * SECOND)

enum {
	WHOLE_CELLS = 1000000, /* a recording with no more is read whole */
	QUICK_CELLS = 6000000, /* take a second or two to read */
	MARGIN_CELLS = 200000, /* on each side of the window */
	MARGIN_STEPS = 60,
	MOST_INTERVALS = 900, /* history would merge more, by age and not by the window */
};

static const struct excerpt everything = { 0, UINT64_MAX, .step = 1 };

/* Indices of marks. */
struct mark_range {
	size_t first, end;
};

static uint64_t cells_of(const struct marks *marks, struct mark_range range)
{
	uint64_t cells = 0;

	for (size_t i = range.first; i < range.end; i++)
		cells += marks->all.items[i].cells;
	return cells;
}

static struct mark_range marks_between(const struct marks *marks, uint64_t from, uint64_t to)
{
	return (struct mark_range){ array_bisect(mark, &marks->all, mark->end <= from),
				    array_bisect(mark, &marks->all, mark->start < to) };
}

static bool is_small(const struct marks *marks)
{
	return marks->all.count <= MOST_INTERVALS &&
	       cells_of(marks, (struct mark_range){ 0, marks->all.count }) <= WHOLE_CELLS;
}

uint64_t excerpt_first_window(const struct marks *marks, bool bounded)
{
	const uint64_t cells = cells_of(marks, (struct mark_range){ 0, marks->all.count });

	return cells <= (bounded ? QUICK_CELLS : WHOLE_CELLS) ? WINDOW_ALL : FIRST_WINDOW;
}

/* The marks of the window and of its trend. In a gap there are none. */
static struct mark_range needed_marks(const struct period *period)
{
	const struct mark *all = period->marks->all.items;
	const uint64_t target = period_target(period);
	struct mark_range range =
		marks_between(period->marks, target - MIN(target, period_window(period)), target);

	/* As in history_span, one that lies mostly before the window is no part of it. */
	if (range.end > range.first + 1 &&
	    target - all[range.first].start / 2 - all[range.first].end / 2 > period_window(period))
		range.first++;
	while (range.first && range.first < range.end && range.end - range.first < TREND_CELLS &&
	       all[range.first - 1].end == all[range.first].start)
		range.first--;
	return range;
}

static uint64_t step_of(const struct period *period)
{
	const size_t stride = period_stride(period);

	return stride > 1 ? stride * period_interval(period) : 1;
}

/* How many marks to read beyond the window, if there are that many on that side of the index. */
static size_t margin(const struct marks *marks, size_t index, bool after, size_t stride)
{
	const size_t most = MIN(after ? marks->all.count - index : index, MARGIN_STEPS * stride);
	size_t count = 0;

	for (uint64_t cells = 0; count < most; count++)
		if ((cells += marks->all.items[after ? index + count : index - 1 - count].cells) >
		    MARGIN_CELLS)
			break;
	return count;
}

struct excerpt excerpt_choose(const struct period *period)
{
	const struct marks *marks = period->marks;

	if (!marks->all.count || (is_small(marks) && !period->least_step))
		return everything;

	const size_t stride = period_stride(period);
	const struct mark_range need = needed_marks(period);
	const size_t before = roundup(need.end - need.first +
					      MAX(margin(marks, need.first, false, stride), stride),
				      stride);
	/* What comes after the window does not delay it. */
	const size_t end = need.end + MAX(margin(marks, need.end, true, stride), 3 * stride);

	return (struct excerpt){ marks->all.items[need.end - MIN(need.end, before)].start,
				 end < marks->all.count ? marks->all.items[end].start : UINT64_MAX,
				 step_of(period),
				 .anchor = need.end ? marks->all.items[need.end - 1].end : 0 };
}

/* Whether one of the excerpt's joined intervals ends where the window does. */
static bool is_aligned(const struct period *period, struct excerpt excerpt, uint64_t end)
{
	const uint64_t distance = MAX(end, excerpt.anchor) - MIN(end, excerpt.anchor);
	const uint64_t interval = period_interval(period);

	return period->state == PERIOD_LATEST ||
	       (distance + interval / 2) % excerpt.step <= interval;
}

bool excerpt_suits(const struct period *period, struct excerpt excerpt)
{
	const struct marks *marks = period->marks;
	const struct mark_range need = needed_marks(period);
	const struct mark_range has = marks_between(marks, excerpt.from, excerpt.to);
	const uint64_t interval = period_interval(period);

	if (!excerpt.step)
		return false;
	if (need.first == need.end)
		return true;
	if (has.first > need.first || has.end < need.end ||
	    excerpt.step > step_of(period) + step_of(period) / 4 ||
	    !is_aligned(period, excerpt, marks->all.items[need.end - 1].end))
		return false;

	const struct excerpt fresh = excerpt_choose(period);

	/* While it follows a recorder, an excerpt grows. */
	return (has.end - has.first) / MAX(excerpt.step / interval, 1) <= MOST_INTERVALS &&
	       cells_of(marks, has) <=
		       2 * cells_of(marks, marks_between(marks, fresh.from, fresh.to)) +
			       WHOLE_CELLS;
}

static void tell_period(const struct excerpt_load *load, struct period *period)
{
	period->held = load->asked;
	if (!load->done)
		period->held.to = load->begun ? span_end(&period->history->all) : 0;
}

void excerpt_follow(struct excerpt_load *load, struct period *period, struct session *session)
{
	if (!period->marks)
		return;
	if (!excerpt_suits(period, load->asked)) {
		*load = (struct excerpt_load){ .asked = excerpt_choose(period) };
		session_load(session, load->asked);
		tell_period(load, period);
		period->is_current = false;
	}
	if (!period->is_current)
		period_choose_spans(period);
}

void excerpt_note(struct excerpt_load *load, struct period *period, unsigned changes)
{
	load->begun |= changes & SESSION_INTERVAL;
	load->done |= changes & SESSION_ENDED;
	tell_period(load, period);
}
