#include "tui/screen/panes/timeline.h"

#include "tui/screen/panes/time_axis.h"
#include "tui/screen/state/episodes.h"

#include <math.h>

/* From this length on, the labels get a line of their own. */
#define AXIS_LENGTH (180 * SECOND)

enum {
	CELLS_PER_INTERVAL = 4, /* at most, so that a short history does not look like a long one */
	AXIS_THRESHOLD = 12,	/* lines that must be free */
};

struct time_cell {
	double load;	 /* summed over the part that was measured */
	double measured; /* from 0 to 1 */
	bool has_finding, has_beginning, has_gap;
};

static void query_loads(struct timeline *timeline, const struct profile *profile)
{
	struct query query = profile_query(profile, 0);
	const uint64_t whole_scope = 0;

	query.span = &profile->period.history->all;
	timeline->loads.count = 0;

	double *loads = array_extend(&timeline->loads, query.span->intervals.count);

	query_trends(&query, &whole_scope, 1, loads);
}

/* In cells, from the left. */
static double place_of(const struct timeline *timeline, uint64_t time)
{
	return ((double)time - (double)timeline->start) * timeline->cells.width /
	       (double)MAX(timeline->end - timeline->start, 1);
}

static int cell_of(const struct timeline *timeline, double place)
{
	return (int)CLAMP(place, 0, timeline->cells.width - 1);
}

struct cell_range {
	int first, last;
};

/* At least one. A sliver does not count, or a mark would spill into a neighbour by rounding. */
static struct cell_range cells_between(const struct timeline *timeline, uint64_t start,
				       uint64_t end)
{
	const double from = place_of(timeline, start), to = place_of(timeline, end);
	const double sliver = fmin(0.01, (to - from) / 2);

	return (struct cell_range){ cell_of(timeline, from + sliver),
				    cell_of(timeline, to - sliver) };
}

static void fill_cells(const struct timeline *timeline, const struct marks *marks,
		       const double *loads, struct time_cell *cells)
{
	struct episode_scan scan = {};

	array_each(mark, &marks->all) {
		const double load = loads ? loads[mark - marks->all.items] : mark->load;
		const double from = place_of(timeline, mark->start);
		const double to = place_of(timeline, mark->end);
		struct cell_range range = cells_between(timeline, mark->start, mark->end);

		cells[range.first].has_beginning |= episodes_begun(&scan, mark) != 0;
		for (int i = range.first; i <= range.last; i++) {
			const double part = fmin(to, i + 1) - fmax(from, i);

			cells[i].has_finding |= mark->findings != 0;
			if (!isnan(load)) {
				cells[i].load += load * part;
				cells[i].measured += part;
			}
		}
		if (mark == marks->all.items || mark[-1].end == mark->start)
			continue;
		range = cells_between(timeline, mark[-1].end, mark->start);
		for (int i = range.first; i <= range.last; i++)
			cells[i].has_gap = true;
	}
}

static double load_of(const struct time_cell *cell)
{
	return cell->measured > 0 ? cell->load / cell->measured : NAN;
}

static const struct cell_range no_cells = { 0, -1 };

static struct cell_range window_cells(const struct timeline *timeline, const struct period *period)
{
	const uint64_t target = period_target(period);

	/* While it is being read, the place that the user has asked for. */
	if (!period->is_current || !period->span.intervals.count)
		return period_window(period) == WINDOW_ALL || !period->marks
			       ? no_cells
			       : cells_between(timeline,
					       target - MIN(target, period_window(period)), target);
	if (period->state != PERIOD_REWOUND && span_start(&period->span) <= timeline->start &&
	    (period->marks || period->end >= timeline->end))
		return no_cells;
	return cells_between(timeline, span_start(&period->span), period->end);
}

static void draw_cells(struct timeline *timeline, const struct period *period,
		       const struct marks *marks, struct pen *pen)
{
	const int width = pen_remaining(pen);

	timeline->cells = (struct rect){ pen->y, pen->x, 1, width };
	if (width <= 0)
		return;

	autofree struct time_cell *cells = mem_alloc(width, sizeof(*cells));
	const struct cell_range window = window_cells(timeline, period);
	const struct cell_range baseline =
		period_has_baseline(period) ? cells_between(timeline, span_start(&period->baseline),
							    span_end(&period->baseline))
					    : no_cells;
	double peak = 0;

	fill_cells(timeline, marks, period->marks ? NULL : timeline->loads.items, cells);
	for (int i = 0; i < width; i++)
		peak = fmax(peak, load_of(&cells[i]));
	for (int i = 0; i < width; i++) {
		const struct time_cell *cell = &cells[i];
		const bool in_window = i >= window.first && i <= window.last;
		const bool in_baseline = i >= baseline.first && i <= baseline.last;
		const bool flagged = styles_have_colour()
					     ? cell->has_beginning && (in_window || in_baseline)
					     : cell->has_finding;

		pen_text(pen,
			 in_window	       ? STYLE_MARKED
			 : in_baseline	       ? STYLE_BASELINE
			 : cell->has_beginning ? STYLE_ALARM
			 : cell->has_finding   ? STYLE_HOT
					       : STYLE_FAINT,
			 flagged	 ? glyphs->finding
			 : cell->has_gap ? glyphs->gap
					 : glyph_of_load(load_of(cell), peak));
	}
}

static bool is_wanted(const struct profile *profile)
{
	return profile->period.state == PERIOD_REWOUND || profile_is_recording(profile) ||
	       (profile_is_stream(profile) && session_has_ended(profile->session));
}

void timeline_draw(struct timeline *timeline, struct profile *profile, struct rect *area)
{
	const struct marks *marks = is_wanted(profile) ? profile_marks(profile) : NULL;

	timeline->cells = (struct rect){};
	if (!marks || !marks->all.count)
		return;
	if (!profile->period.marks && profile_changed_since(profile, &timeline->generation))
		query_loads(timeline, profile);
	timeline->start = marks->all.items[0].start;
	timeline->end = marks->all.items[marks->all.count - 1].end;

	struct pen pen = pen_at(rect_inset(rect_take_top(area, 1)), 0);

	if (timeline->end - timeline->start >= AXIS_LENGTH && area->height > AXIS_THRESHOLD &&
	    pen_remaining(&pen) > 0 && session_wall_time(profile->session, timeline->end)) {
		draw_cells(timeline, &profile->period, marks, &pen);
		time_axis_draw(profile, timeline->start, timeline->end,
			       pen_at(rect_inset(rect_take_top(area, 1)), 0));
		timeline->cells.height++;
		return;
	}

	const struct time_text end = profile_time_text(profile, timeline->end);

	pen_printf(&pen, STYLE_FAINT, "%s ", profile_time_text(profile, timeline->start).text);

	struct pen cells = pen_take(&pen, MIN(pen_remaining(&pen) - text_columns(end.text) - 1,
					      (int)marks->all.count * CELLS_PER_INTERVAL));

	draw_cells(timeline, &profile->period, marks, &cells);
	pen_printf(&pen, STYLE_FAINT, " %s", end.text);
}

bool timeline_click(const struct timeline *timeline, struct profile *profile, int y, int x)
{
	if (!rect_contains(timeline->cells, y, x))
		return false;

	const double cell = (double)(timeline->end - timeline->start) / timeline->cells.width;
	const uint64_t start = timeline->start + (uint64_t)(cell * (x - timeline->cells.x));
	const struct episode episode = episode_find(profile_marks(profile), start, false);

	/* A cell may be hours long, and it is its finding that the user has clicked on. */
	if (episode.mark && episode.mark->start < start + (uint64_t)cell)
		period_seek_findings(&profile->period, episode.mark->end, episode.kinds);
	else
		period_seek(&profile->period, start + (uint64_t)(cell / 2));
	profile_follow(profile);
	return true;
}
