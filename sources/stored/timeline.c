#include "sources/stored/timeline.h"

#include "core/base/timestamp.h"

/* A clock that shows less was never set: the machine has no battery, and booted in 1970. */
#define YEAR_2001 (UINT64_C(978307200) * SECOND)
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

static void keep_mark(struct timeline *timeline, const struct mark *mark)
{
	struct marks *marks = &timeline->marks;
	struct mark *last = marks->all.count ? &marks->all.items[marks->all.count - 1] : NULL;

	timeline->changed = true;
	if (last && !(timeline->joined >> timeline->halvings) && mark_adjoins(last, mark)) {
		join(last, mark);
		timeline->joined++;
		return;
	}
	if (marks->all.count == MARK_LIMIT) {
		halve(marks, false);
		if (marks->all.count > MARK_LIMIT / 4 * 3)
			halve(marks, true);
		timeline->halvings += timeline->halvings < 32;
	}
	array_push(&marks->all, *mark);
	timeline->joined = 1;
}

/* Either time may be 0, for unknown. */
static bool touches_span(const struct timeline *timeline, struct lost_time lost)
{
	return (!lost.to || lost.to > timeline->since) &&
	       (!timeline->until || lost.from < timeline->until);
}

bool timeline_takes(const struct timeline *timeline, const struct mark *mark)
{
	if (!mark->wall_offset)
		return !timeline->since && !timeline->until;
	return touches_span(timeline,
			    (struct lost_time){ mark_wall_start(mark), mark_wall_end(mark) });
}

/* A run that goes back on itself, as in files that were joined out of order, begins anew. */
static uint64_t shift_for(const struct timeline *timeline, uint64_t run, const struct mark *mark)
{
	const struct mark *last = &timeline->last;
	const uint64_t from = mark_wall_end(last), to = mark_wall_start(mark);

	if (!last->end || (run == timeline->run && mark->start >= last->end - timeline->shift))
		return timeline->shift;

	const bool has_gap = from >= YEAR_2001 && to > from && to - from < LAST_GAP_TIME &&
			     last->end < LAST_GAP_TIME;

	return last->end + (has_gap ? to - from : 0) - mark->start;
}

static void note_extent(struct timeline *timeline, const struct mark *mark)
{
	if (!mark->wall_offset)
		return;
	timeline->earliest = MIN(timeline->earliest ?: UINT64_MAX, mark_wall_start(mark));
	timeline->latest = MAX(timeline->latest, mark_wall_end(mark));
}

static void take_flaw(struct timeline *timeline, struct flaw *flaw, struct lost_time lost)
{
	if (flaw->kind && touches_span(timeline, lost))
		losses_note_flaw(timeline->losses, flaw, lost);
	timeline->damaged |= flaw->kind == FLAW_DAMAGE;
	flaw->kind = FLAW_NONE;
}

bool timeline_add(struct timeline *timeline, uint64_t run, struct mark *mark, struct flaw *flaw)
{
	const uint64_t shift = shift_for(timeline, run, mark);
	const struct mark last = timeline->last;

	*mark = mark_shifted(*mark, shift);
	if (mark->start < last.end || mark->end < mark->start || mark->end > LAST_TIME)
		return false;

	const bool follows = last.end && mark->start == last.end && shift == timeline->shift;
	const struct lost_time lost = { mark_wall_end(&last),
					follows ? mark_wall_end(&last) : mark_wall_start(mark) };

	take_flaw(timeline, flaw, lost);
	if (follows || !last.end)
		mark->gap = GAP_NONE;
	else if (timeline->damaged)
		mark->gap = GAP_DAMAGE;
	else if (!mark->gap || mark->gap >= GAP_CAUSE_COUNT)
		mark->gap = GAP_NOT_RECORDING;
	if (mark->gap && !timeline->damaged && touches_span(timeline, lost))
		losses_note_gap(timeline->losses, mark->gap, lost);
	timeline->damaged = false;
	timeline->run = run;
	timeline->shift = shift;
	timeline->last = *mark;
	note_extent(timeline, mark);
	if (!timeline_takes(timeline, mark))
		return false;
	if (timeline->keeps_marks)
		keep_mark(timeline, mark);
	return true;
}

void timeline_end_file(struct timeline *timeline, struct flaw *flaw)
{
	take_flaw(timeline, flaw, (struct lost_time){ .from = mark_wall_end(&timeline->last) });
}

void timeline_lose(struct timeline *timeline, struct flaw *flaw, uint64_t from, uint64_t to)
{
	struct marks *marks = &timeline->marks;
	const size_t first = array_bisect(mark, &marks->all, mark->start < from);
	const size_t after = array_bisect(mark, &marks->all, mark->end <= to);
	const int64_t offset = first < marks->all.count ? marks->all.items[first].wall_offset
							: timeline->last.wall_offset;
	const bool is_new = losses_note_flaw(
		timeline->losses, flaw,
		offset ? (struct lost_time){ from + offset, to + offset } : (struct lost_time){});

	flaw->kind = FLAW_NONE;
	if (!is_new || from >= to || timeline->losses->damages > MOST_LOST_MARKS)
		return;
	if (after < marks->all.count)
		marks->all.items[after].gap = GAP_DAMAGE;
	/* There is always a mark. */
	if (first < after && after - first < marks->all.count)
		array_remove(&marks->all, first, after - first);
	timeline->changed = true;
}

void timeline_forget(struct timeline *timeline, uint64_t time)
{
	const size_t gone = array_bisect(mark, &timeline->marks.all, mark->end <= time);

	array_remove(&timeline->marks.all, 0, gone);
	timeline->changed |= gone > 0;
}

bool timeline_explain_empty(const struct timeline *timeline, struct error *error)
{
	if (timeline->latest)
		return timestamp_explain_miss(timeline->since, timeline->until, timeline->earliest,
					      timeline->latest, error);
	if (timeline->last.end)
		return error_usage(error, "it does not have the time of day, so --since and "
					  "--until cannot choose from it");
	if (*timeline->losses->first.text)
		return error_set(error, "it has no whole interval: %s",
				 timeline->losses->first.text);
	return error_set(error, "it has no interval");
}

void timeline_deinit(struct timeline *timeline)
{
	array_free(&timeline->marks.all);
}
