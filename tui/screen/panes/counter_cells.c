/* What is in the cells of the counter pane. */
#include "tui/reports/columns.h"
#include "tui/screen/panes/counter_parts.h"

#include <math.h>

static const struct counter_pane *pane_of(const struct grid *grid)
{
	return CONTAINER_OF(grid, struct counter_pane, grid);
}

const struct figure *counter_figures(const struct counter_pane *pane, size_t *count)
{
	struct selection *selection = pane->app->options->selection;

	*count = 0;
	return selection ? selection_figures(selection, count) : NULL;
}

struct reading counter_reading(const struct counter_pane *pane, size_t row,
			       const struct figure *figure)
{
	const struct aggregate *aggregate = &pane->groups.aggregate;
	size_t count;
	struct reading reading = selection_evaluate(pane->app->options->selection,
						    figure - counter_figures(pane, &count),
						    aggregate, &aggregate->rows.items[row]);

	if (figure->style == FIGURE_COUNT)
		reading.value *= 1e9 / aggregate_reading(aggregate, &aggregate->rows.items[row],
							 "duration_time")
					       .value;
	if (!reading.counted || !isfinite(reading.value))
		return (struct reading){ .value = NAN };
	return reading;
}

bool counter_row_is_estimated(const struct counter_pane *pane, size_t row)
{
	array_each(column, &pane->grid.columns)
		if (column->data && counter_reading(pane, row, column->data).estimated)
			return true;
	return false;
}

static uint64_t row_id(const struct grid *grid, size_t row)
{
	const struct group *group = &pane_of(grid)->groups.aggregate.rows.items[row].group;

	return hash_bytes(0, &group->id, sizeof(group->id));
}

static double row_figure(const struct grid *grid, size_t row, const struct grid_column *column)
{
	const struct counter_pane *pane = pane_of(grid);
	const struct row *samples = pane->groups.joined.items[row];

	if (column->data)
		return counter_reading(pane, row, column->data).value;
	if (!pane->largest_share)
		return NAN;
	return samples ? table_share(&pane->groups.samples, samples->self.weight) : 0;
}

static char *row_words(const struct grid *grid, size_t row, const struct grid_column *column)
{
	const struct counter_pane *pane = pane_of(grid);
	const struct row_view view = { &pane->groups.samples, pane->groups.joined.items[row],
				       .demangle = pane->app->options->demangle };

	if (column->role == ROLE_LABEL)
		return mem_strdup(pane->groups.aggregate.rows.items[row].group.label);
	return view.row ? hottest_column.text(&hottest_column, &view) : NULL;
}

static struct number_text format_figure(const struct grid_column *column, double value)
{
	const struct figure *figure = column->data;
	const enum figure_style style = figure ? figure->style : FIGURE_PERCENT;
	struct number_text number = number_short(value);

	/* Miss rates are small, so their tenths matter. */
	if (style == FIGURE_PERCENT && fabs(value) < 1000)
		return number_fixed(value, figure && column->role == ROLE_FIGURE &&
						   !figure_is_cpu_time(figure));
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
		column->data ? counter_reading(pane_of(grid), row, column->data)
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

const struct grid_rows counter_cells = { row_id, draw_cell, row_figure, row_words, NULL };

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
	return (struct heat_cell){ pane_of(grid)->groups.aggregate.rows.items[row].group.label,
				   row_figure(grid, row, counter_heat_column(grid)) };
}
