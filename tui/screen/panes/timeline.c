#include "tui/screen/panes/timeline.h"

#include <math.h>

enum {
	CELLS_PER_INTERVAL = 4 /* at most, so that a short history does not look like a long one */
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

/* When a cell starts. */
static uint64_t time_of_cell(const struct timeline *timeline, const struct profile *profile,
			     double cell)
{
	const struct span *all = &profile->period.history->all;
	const double length = (double)(span_end(all) - span_start(all));

	return span_start(all) + (uint64_t)(length * cell / timeline->cells.width);
}

static bool cell_overlaps(const struct timeline *timeline, const struct profile *profile, int cell,
			  const struct span *span)
{
	/* A sliver does not count, or the mark would spill into a neighbour by rounding. */
	return span_start(span) < time_of_cell(timeline, profile, cell + 0.99) &&
	       span_end(span) > time_of_cell(timeline, profile, cell + 0.01);
}

static void draw_cells(struct timeline *timeline, const struct profile *profile, struct pen *pen)
{
	const int width = pen_remaining(pen);
	autofree double *cells = mem_alloc(width, sizeof(*cells));
	const bool whole = profile->period.span.intervals.count ==
				   profile->period.history->all.intervals.count &&
			   profile->period.state != PERIOD_REWOUND;
	double peak = 0;

	timeline->cells = (struct rect){ pen->y, pen->x, 1, width };
	span_resample(&profile->period.history->all, timeline->loads.items, cells, width);
	for (int i = 0; i < width; i++)
		peak = fmax(peak, cells[i]);
	for (int i = 0; i < width; i++)
		pen_text(pen,
			 !whole && cell_overlaps(timeline, profile, i, &profile->period.span)
				 ? STYLE_MARKED
			 : cell_overlaps(timeline, profile, i, &profile->period.baseline)
				 ? STYLE_GOOD
				 : STYLE_FAINT,
			 glyph_of_load(cells[i], peak));
}

void timeline_draw(struct timeline *timeline, const struct profile *profile, struct rect *area)
{
	const struct span *all = &profile->period.history->all;
	const bool wanted =
		profile->period.state == PERIOD_REWOUND || !session_source(profile->session)->live;

	timeline->cells = (struct rect){};
	if (!wanted || !all->intervals.count)
		return;
	if (profile_changed_since(profile, &timeline->generation))
		query_loads(timeline, profile);

	struct pen pen = pen_at(rect_inset(rect_take_top(area, 1)), 0);
	const struct time_text end = profile_time_text(profile, span_end(all));

	pen_printf(&pen, STYLE_FAINT, "%s ", profile_time_text(profile, span_start(all)).text);

	struct pen cells = pen_take(&pen, MIN(pen_remaining(&pen) - text_columns(end.text) - 1,
					      (int)all->intervals.count * CELLS_PER_INTERVAL));

	draw_cells(timeline, profile, &cells);
	pen_printf(&pen, STYLE_FAINT, " %s", end.text);
}

bool timeline_click(const struct timeline *timeline, struct profile *profile, int y, int x)
{
	if (!rect_contains(timeline->cells, y, x))
		return false;
	period_seek(&profile->period, time_of_cell(timeline, profile, x - timeline->cells.x + 0.5));
	profile_refresh(profile);
	return true;
}
