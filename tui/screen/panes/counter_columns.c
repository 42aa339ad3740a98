/* The columns of the counter pane: which there are, and what is in them. */
#include "core/base/text.h"
#include "tui/columns.h"
#include "tui/screen/panes/counters.h"

#include <math.h>

enum role {
	ROLE_LABEL,
	ROLE_LOAD, /* a figure with a bar */
	ROLE_FIGURE,
	ROLE_SHARE,
	ROLE_HOTTEST,
};

enum {
	PERCENT_WIDTH = 5,
	RATIO_WIDTH = 8, /* ~0.00045 */
	LOAD_WIDTH = 4,	 /* the figure before a bar */
	LABEL_LIMIT = 24,
	/* Figures rank among themselves by their own importance, far below this. */
	MOST_IMPORTANT = 1000000,
};

static const struct counter_pane *pane_of(const struct grid *grid)
{
	return CONTAINER_OF(grid, struct counter_pane, grid);
}

static const struct figure *figures_of(const struct counter_pane *pane, size_t *count)
{
	struct selection *selection = pane->app->options->selection;

	*count = 0;
	return selection ? selection_figures(selection, count) : NULL;
}

static struct reading read_figure(const struct counter_pane *pane, size_t row,
				  const struct figure *figure)
{
	const struct tally *tally = &pane->tally;
	size_t count;
	struct reading reading =
		selection_evaluate(pane->app->options->selection, figure - figures_of(pane, &count),
				   tally, &tally->rows.items[row]);

	if (figure->style == FIGURE_COUNT)
		reading.value *=
			1e9 / tally_reading(tally, &tally->rows.items[row], "duration_time").value;
	if (!reading.counted || !isfinite(reading.value))
		return (struct reading){ .value = NAN };
	return reading;
}

bool counter_row_is_estimated(const struct counter_pane *pane, size_t row)
{
	array_each(column, &pane->grid.columns)
		if (column->data && read_figure(pane, row, column->data).estimated)
			return true;
	return false;
}

static uint64_t row_id(const struct grid *grid, size_t row)
{
	const struct group *group = &pane_of(grid)->tally.rows.items[row].group;

	return hash_bytes(0, &group->id, sizeof(group->id));
}

static double row_figure(const struct grid *grid, size_t row, const struct grid_column *column)
{
	const struct counter_pane *pane = pane_of(grid);
	const struct row *samples = pane->joined.items[row];

	if (column->data)
		return read_figure(pane, row, column->data).value;
	if (!pane->largest_share)
		return NAN;
	return samples ? table_share(&pane->samples, samples->self.weight) : 0;
}

static char *row_words(const struct grid *grid, size_t row, const struct grid_column *column)
{
	const struct counter_pane *pane = pane_of(grid);
	const struct row_view view = { &pane->samples, pane->joined.items[row],
				       .demangle = pane->app->options->demangle };

	if (column->role == ROLE_LABEL)
		return mem_strdup(pane->tally.rows.items[row].group.label);
	return view.row ? hottest_column.text(&hottest_column, &view) : NULL;
}

static bool is_cpu_time(const struct figure *figure)
{
	return text_equal(figure->name, "user") || text_equal(figure->name, "system");
}

static struct number_text format_figure(const struct grid_column *column, double value)
{
	const struct figure *figure = column->data;
	const enum figure_style style = figure ? figure->style : FIGURE_PERCENT;
	struct number_text number = number_short(value);

	/* Miss rates are small, so their tenths matter. */
	if (style == FIGURE_PERCENT && fabs(value) < 1000)
		return number_fixed(value,
				    figure && column->role == ROLE_FIGURE && !is_cpu_time(figure));
	if (style == FIGURE_NUMBER && value && fabs(value) < 0.1)
		snprintf(number.text, sizeof(number.text), fabs(value) < 1e-4 ? "%.0e" : "%.2g",
			 value);
	else if (style == FIGURE_NUMBER && fabs(value) < 9.995)
		return number_fixed(value, 2);
	return number;
}

static void draw_figure(const struct grid *grid, size_t row, const struct grid_column *column,
			struct pen *pen)
{
	const struct reading reading =
		column->data ? read_figure(pane_of(grid), row, column->data)
			     : (struct reading){ .value = row_figure(grid, row, column) };
	const double value = reading.value;
	const struct number_text number = format_figure(column, value);
	autofree char *text = mem_printf("%s%s%s", reading.estimated ? "~" : "", number.text,
					 column->role != ROLE_FIGURE && !isnan(value) ? "%" : "");

	struct pen digits =
		pen_take(pen, column->role == ROLE_LOAD ? MAX(text_columns(text), LOAD_WIDTH)
							: pen_room(pen));

	pen_right(&digits, isnan(value) ? STYLE_FAINT : STYLE_PLAIN, text);
	pen_take(pen, 1);
	pen_bar(pen, style_of_load(value / 100), value / 100);
}

static void draw_cell(const struct grid *grid, size_t row, const struct grid_column *column,
		      struct pen *pen)
{
	if (column->role != ROLE_LABEL && column->role != ROLE_HOTTEST) {
		draw_figure(grid, row, column, pen);
		return;
	}

	autofree char *text = row_words(grid, row, column);

	if (column->role == ROLE_LABEL)
		pen_text(pen, STYLE_PLAIN, text);
	else
		pen_name(pen, text ? STYLE_PLAIN : STYLE_FAINT, text ?: "-");
}

const struct grid_rows counter_rows = { row_id, draw_cell, row_figure, row_words, NULL };

static bool is_percent(const struct grid_column *column)
{
	const struct figure *figure = column->data;

	return figure ? figure->style == FIGURE_PERCENT : column->sort == SORT_FIGURE;
}

const struct grid_column *counter_heat_column(const struct grid *grid)
{
	const struct grid_column *column = grid_sort_column(grid);

	if (!is_percent(column))
		for (column = grid->columns.items; !is_percent(column);)
			column++;
	return column;
}

struct heat_cell counter_heat_cell(const struct grid *grid, size_t row)
{
	return (struct heat_cell){ pane_of(grid)->tally.rows.items[row].group.label,
				   row_figure(grid, row, counter_heat_column(grid)) };
}

static bool has_any_value(const struct counter_pane *pane, const struct figure *figure)
{
	for (size_t row = 0; row < pane->tally.rows.count; row++)
		if (read_figure(pane, row, figure).counted)
			return true;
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
	const struct figure *figures = figures_of(pane, &count);
	bool has_load = false;

	for (const struct figure *figure = figures; count--; figure++) {
		const struct grid_column column = {
			figure->title,
			ROLE_FIGURE,
			figure,
			SORT_FIGURE,
			.right = true,
			.least = is_cpu_time(figure)				   ? LOAD_WIDTH
				 : figure->named && figure->style == FIGURE_NUMBER ? RATIO_WIDTH
										   : PERCENT_WIDTH,
			.importance = figure->named ? MOST_IMPORTANT - 2 : figure->importance
		};

		if (text_equal(figure->name, "busy")) {
			array_push(&pane->grid.columns, load_column(pane, figure->title, figure));
			has_load = true;
		} else if (figure->named || has_any_value(pane, figure)) {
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

	array_each(row, &pane->tally.rows)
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
			   (struct grid_column){ hottest_column.title, ROLE_HOTTEST,
						 .sort = SORT_TEXT, .least = 12, .most = 60,
						 .growth = 1, .importance = MOST_IMPORTANT - 3 });
}
