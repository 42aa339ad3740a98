/* Which columns the counter pane has, how wide they are, and which go first. */
#include "tui/reports/columns.h"
#include "tui/screen/panes/counter_parts.h"

enum {
	PERCENT_WIDTH = 5,
	RATIO_WIDTH = 8, /* ~0.00045 */
	LABEL_LIMIT = 24,
	/* Figures rank among themselves by their own importance, far below this. */
	MOST_IMPORTANT = 1000000,
};

/* A column stays once it has had a value, or the pane would shift with each gap in the figures. */
static bool was_ever_measured(struct counter_pane *pane, const struct figure *figure)
{
	uint32_t number;

	if (stringset_find(&pane->measured, figure->name, &number))
		return true;
	for (size_t row = 0; row < pane->groups.aggregate.rows.count; row++)
		if (counter_reading(pane, row, figure).counted) {
			stringset_add(&pane->measured, figure->name);
			return true;
		}
	return false;
}

static struct grid_column load_column(const struct counter_pane *pane, const char *title,
				      const struct figure *figure)
{
	return (struct grid_column){ title,
				     ROLE_LOAD,
				     figure,
				     SORT_FIGURE,
				     .preferred = pane->grouping == GROUP_THREAD,
				     .least = PERCENT_WIDTH + 5,
				     .most = PERCENT_WIDTH + 24,
				     .growth = 1,
				     .importance = MOST_IMPORTANT - 1 };
}

/* Returns whether one of them has the bar. */
static bool add_figures(struct counter_pane *pane)
{
	size_t count;
	const struct figure *figures = counter_figures(pane, &count);
	bool has_load = false;

	for (const struct figure *figure = figures; count--; figure++) {
		const struct grid_column column = {
			figure->title,
			ROLE_FIGURE,
			figure,
			SORT_FIGURE,
			.right = true,
			.least = figure_is_cpu_time(figure)			   ? LOAD_WIDTH
				 : figure->named && figure->style == FIGURE_NUMBER ? RATIO_WIDTH
										   : PERCENT_WIDTH,
			.importance = figure->named ? MOST_IMPORTANT - 2 : figure->importance
		};

		if (text_equal(figure->name, "busy")) {
			array_push(&pane->grid.columns, load_column(pane, figure->title, figure));
			has_load = true;
		} else if (figure->named || was_ever_measured(pane, figure)) {
			array_push(&pane->grid.columns, column);
		}
	}
	return has_load;
}

void counter_pane_choose_columns(struct counter_pane *pane)
{
	const bool by_thread = pane->grouping == GROUP_THREAD;
	struct grid *grid = &pane->grid;
	int label_width = by_thread ? LABEL_LIMIT / 2 : 0;

	array_each(row, &pane->groups.aggregate.rows)
		label_width = CLAMP((int)strlen(row->group.label), label_width, LABEL_LIMIT);
	pane->map.label_width = label_width;
	grid->columns.count = 0;
	array_push(&grid->columns,
		   (struct grid_column){ grouping_name(pane->grouping), ROLE_LABEL,
					 .sort = SORT_TEXT, .natural = !by_thread, .searched = true,
					 .least = label_width, .importance = MOST_IMPORTANT });
	if (!add_figures(pane))
		array_push(&grid->columns, load_column(pane, share_column.title, NULL));
	else if (counters_exceed_scope(pane))
		array_push(&grid->columns,
			   (struct grid_column){ share_column.title, ROLE_SHARE,
						 .sort = SORT_FIGURE, .right = true,
						 .least = PERCENT_WIDTH,
						 .importance = MOST_IMPORTANT - 3 });
	if (app_expects_samples(pane->app))
		array_push(&grid->columns,
			   (struct grid_column){ column_title(&hottest_column, pane->app->event),
						 ROLE_HOTTEST, .sort = SORT_TEXT, .least = 12,
						 .most = 60, .growth = 1,
						 .importance = MOST_IMPORTANT - 3 });
}
