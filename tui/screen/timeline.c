#include "core/base/clock.h"
#include "tui/screen/app.h"

#include <math.h>

enum {
	CELLS_AN_INTERVAL = 4 /* at most, so that a short history does not look like a long one */
};

struct time_text time_text(const struct app *app, uint64_t time)
{
	const int64_t offset = session_source(app->session)->wall_offset;
	const time_t wall = (time_t)((time + offset) / SECOND);
	struct time_text result;
	struct tm local;

	if (!offset || !localtime_r(&wall, &local) ||
	    !strftime(result.text, sizeof(result.text), "%T", &local))
		snprintf(result.text, sizeof(result.text), "%.1f s",
			 clock_seconds(time - span_start(&app->period.history->all)));
	return result;
}

static void weigh_history(struct app *app)
{
	struct query query = app_query(app, 0);
	const uint64_t whole_scope = 0;

	query.span = &app->period.history->all;
	app->timeline.loads.count = 0;

	double *loads = array_extend(&app->timeline.loads, query.span->intervals.count);

	query_trends(&query, &whole_scope, 1, loads);
}

/* When a cell starts. */
static uint64_t time_of_cell(const struct app *app, double cell)
{
	const struct span *all = &app->period.history->all;
	const double length = (double)(span_end(all) - span_start(all));

	return span_start(all) + (uint64_t)(length * cell / app->timeline.cells.width);
}

static bool cell_meets(const struct app *app, int cell, const struct span *span)
{
	/* A sliver does not count, or the mark would spill into a neighbour by rounding. */
	return span_start(span) < time_of_cell(app, cell + 0.99) &&
	       span_end(span) > time_of_cell(app, cell + 0.01);
}

static void draw_cells(struct app *app, struct pen *pen)
{
	const int width = pen_room(pen);
	autofree double *cells = mem_alloc(width, sizeof(*cells));
	const bool whole =
		app->period.span.intervals.count == app->period.history->all.intervals.count &&
		app->period.state != PERIOD_REWOUND;
	double peak = 0;

	app->timeline.cells = (struct rect){ pen->y, pen->x, 1, width };
	span_resample(&app->period.history->all, app->timeline.loads.items, cells, width);
	for (int i = 0; i < width; i++)
		peak = fmax(peak, cells[i]);
	for (int i = 0; i < width; i++)
		pen_text(pen,
			 !whole && cell_meets(app, i, &app->period.span) ? STYLE_MARKED
			 : cell_meets(app, i, &app->period.baseline)	 ? STYLE_GOOD
									 : STYLE_FAINT,
			 glyph_of_load(cells[i], peak));
}

void timeline_draw(struct app *app, struct rect *area)
{
	const struct span *all = &app->period.history->all;
	const bool wanted =
		app->period.state == PERIOD_REWOUND || !session_source(app->session)->live;

	app->timeline.cells = (struct rect){};
	if (!wanted || !all->intervals.count)
		return;
	if (app_changed_since(app, &app->timeline.version))
		weigh_history(app);

	struct pen pen = pen_at(rect_inset(rect_take_top(area, 1)), 0);
	const struct time_text end = time_text(app, span_end(all));

	pen_printf(&pen, STYLE_FAINT, "%s ", time_text(app, span_start(all)).text);

	struct pen cells = pen_take(&pen, MIN(pen_room(&pen) - text_columns(end.text) - 1,
					      (int)all->intervals.count * CELLS_AN_INTERVAL));

	draw_cells(app, &cells);
	pen_printf(&pen, STYLE_FAINT, " %s", end.text);
}

bool timeline_click(struct app *app, int y, int x)
{
	if (!rect_holds(app->timeline.cells, y, x))
		return false;
	period_seek(&app->period, time_of_cell(app, x - app->timeline.cells.x + 0.5));
	app_refresh(app);
	return true;
}
