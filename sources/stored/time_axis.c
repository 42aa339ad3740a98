#include "sources/stored/time_axis.h"

#include "core/base/timestamp.h"

/* Gaps between runs add nothing past the first, and intervals are refused past the second. */
#define LAST_GAP_TIME (UINT64_C(1) << 62)
#define LAST_TIME ((uint64_t)INT64_MAX)

enum {
	MARK_LIMIT = 128 << 10,
	MOST_LOST_MARKS = 256, /* each moves all the marks after it */
};

struct mark mark_shifted(struct mark mark, uint64_t shift)
{
	mark.start += shift;
	mark.end += shift;
	if (mark.wall_offset)
		mark.wall_offset = (int64_t)((uint64_t)mark.wall_offset - shift) ?: 1;
	return mark;
}

bool mark_adjoins(const struct mark *first, const struct mark *second)
{
	const uint64_t step = (uint64_t)second->wall_offset - (uint64_t)first->wall_offset;

	return second->start == first->end && !second->gap && step + SECOND <= 2 * SECOND;
}

static void join(struct mark *mark, const struct mark *next)
{
	const double first = (double)(mark->end - mark->start);
	const double second = (double)(next->end - next->start);

	if (first + second > 0)
		mark->load = (float)((mark->load * first + next->load * second) / (first + second));
	mark->end = next->end;
	mark->wall_offset = next->wall_offset;
	mark->cells += next->cells;
	mark->findings |= next->findings;
	mark->gap = mark->gap ?: next->gap;
}

static void halve(struct marks *marks, bool across_gaps)
{
	struct mark *all = marks->all.items;
	size_t count = 0;

	for (size_t i = 0; i < marks->all.count; count++) {
		all[count] = all[i++];
		if (i < marks->all.count && (across_gaps || mark_adjoins(&all[count], &all[i])))
			join(&all[count], &all[i++]);
	}
	marks->all.count = count;
}

static void keep_mark(struct time_axis *axis, const struct mark *mark)
{
	struct marks *marks = &axis->marks;
	const size_t count = marks->all.count;

	axis->changed = true;
	if (count && !(axis->joined >> axis->halvings) &&
	    mark_adjoins(&marks->all.items[count - 1], mark)) {
		join(&marks->all.items[count - 1], mark);
		axis->joined++;
		return;
	}
	if (count == MARK_LIMIT) {
		halve(marks, false);
		if (marks->all.count > MARK_LIMIT / 4 * 3)
			halve(marks, true);
		axis->halvings += axis->halvings < 32;
	}
	array_push(&marks->all, *mark);
	axis->joined = 1;
}

/* Either time may be 0, for unknown. */
static bool touches_span(const struct time_axis *axis, struct missing_time lost)
{
	return (!lost.to || lost.to > axis->since) && (!axis->until || lost.from < axis->until);
}

bool time_axis_takes(const struct time_axis *axis, const struct mark *mark)
{
	if (!mark->wall_offset)
		return !axis->since && !axis->until;
	return touches_span(axis,
			    (struct missing_time){ mark_wall_start(mark), mark_wall_end(mark) });
}

/* A run that goes back on itself, as in files that were joined out of order, begins anew. */
static uint64_t shift_for(const struct time_axis *axis, uint64_t run, const struct mark *mark)
{
	const struct mark *last = &axis->last;
	const uint64_t from = mark_wall_end(last), to = mark_wall_start(mark);

	if (!last->end || (run == axis->run && mark->start >= last->end - axis->shift))
		return axis->shift;

	const bool has_gap = missing_time_is_known((struct missing_time){ from, to }) &&
			     to - from < LAST_GAP_TIME && last->end < LAST_GAP_TIME;

	return last->end + (has_gap ? to - from : 0) - mark->start;
}

static void note_extent(struct time_axis *axis, const struct mark *mark)
{
	if (!mark->wall_offset)
		return;
	axis->earliest = MIN(axis->earliest ?: UINT64_MAX, mark_wall_start(mark));
	axis->latest = MAX(axis->latest, mark_wall_end(mark));
}

static void take_flaw(struct time_axis *axis, struct flaw *flaw, struct missing_time lost)
{
	if (flaw->kind && touches_span(axis, lost))
		losses_note_flaw(axis->losses, flaw, lost);
	axis->damaged |= flaw->kind && flaw->kind != FLAW_CUT;
	flaw->kind = FLAW_NONE;
}

bool time_axis_add(struct time_axis *axis, uint64_t run, struct mark *mark, struct flaw *flaw)
{
	const uint64_t shift = shift_for(axis, run, mark);
	const struct mark last = axis->last;

	*mark = mark_shifted(*mark, shift);
	if (mark->start < last.end || mark->end < mark->start || mark->end > LAST_TIME)
		return false;

	const bool follows = last.end && mark->start == last.end && shift == axis->shift;
	const struct missing_time lost = { mark_wall_end(&last),
					   follows ? mark_wall_end(&last) : mark_wall_start(mark) };

	take_flaw(axis, flaw, lost);
	if (follows || !last.end)
		mark->gap = GAP_NONE;
	else if (axis->damaged)
		mark->gap = GAP_DAMAGE;
	else if (!mark->gap)
		mark->gap = GAP_NOT_RECORDING;
	if (mark->gap && !axis->damaged && touches_span(axis, lost))
		losses_note_gap(axis->losses, mark->gap, lost);
	axis->damaged = false;
	axis->run = run;
	axis->shift = shift;
	axis->last = *mark;
	note_extent(axis, mark);
	if (!time_axis_takes(axis, mark))
		return false;
	if (axis->keeps_marks)
		keep_mark(axis, mark);
	return true;
}

void time_axis_end_file(struct time_axis *axis, struct flaw *flaw)
{
	take_flaw(axis, flaw, (struct missing_time){ .from = mark_wall_end(&axis->last) });
}

void time_axis_lose(struct time_axis *axis, struct flaw *flaw, uint64_t from, uint64_t to)
{
	struct marks *marks = &axis->marks;
	const size_t first = array_bisect(mark, &marks->all, mark->start < from);
	const size_t after = array_bisect(mark, &marks->all, mark->end <= to);
	const int64_t offset = first < marks->all.count ? marks->all.items[first].wall_offset
							: axis->last.wall_offset;
	const bool is_new =
		losses_note_flaw(axis->losses, flaw,
				 offset ? (struct missing_time){ from + offset, to + offset }
					: (struct missing_time){});

	flaw->kind = FLAW_NONE;
	if (!is_new || from >= to || axis->losses->damages > MOST_LOST_MARKS)
		return;
	if (after < marks->all.count)
		marks->all.items[after].gap = GAP_DAMAGE;
	/* There is always a mark. */
	if (first < after && after - first < marks->all.count)
		array_remove(&marks->all, first, after - first);
	axis->changed = true;
}

void time_axis_forget(struct time_axis *axis, uint64_t time)
{
	const size_t ended = array_bisect(mark, &axis->marks.all, mark->end <= time);
	const size_t gone = MIN(ended, axis->marks.all.count - 1);

	array_remove(&axis->marks.all, 0, gone);
	axis->changed |= gone > 0;
}

enum gap_cause time_axis_gap_at(const struct time_axis *axis, uint64_t time)
{
	const struct marks *marks = &axis->marks;
	const size_t at = array_bisect(mark, &marks->all, mark->start < time);

	return at < marks->all.count && marks->all.items[at].start == time
		       ? marks->all.items[at].gap
		       : GAP_NONE;
}

bool time_axis_explain_empty(const struct time_axis *axis, struct error *error)
{
	if (axis->latest)
		return timestamp_explain_miss(axis->since, axis->until, axis->earliest,
					      axis->latest, error);
	if (axis->last.end)
		return error_usage(error, "it does not have the time of day, so --since and "
					  "--until cannot choose from it");
	if (*axis->losses->first.text)
		return error_set(error, "%s", axis->losses->first.text);
	return error_set(error, "it has no interval");
}

void time_axis_deinit(struct time_axis *axis)
{
	array_free(&axis->marks.all);
}
