#include "tui/screen/panes/sample_cells.h"

#include "tui/screen/panes/signal_cells.h"
#include "tui/screen/panes/sort_keys.h"

#include <assert.h>
#include <math.h>

/* Smaller changes, in CPU% or in percent of the whole, are mostly sampling noise. */
static const double notable_change = 1, notable_share = 10;

struct sample_entry sample_pane_entry(const struct sample_pane *pane, size_t row)
{
	struct sample_entry entry = { .table = &pane->table };

	if (row >= sampled_count(pane) && lists_processes(pane)) {
		entry.process = pane->quiet.items[row - sampled_count(pane)];
	} else if (row >= sampled_count(pane) + pane->inlined.rows.count) {
		entry.match = &pane->unsampled
				       .items[row - sampled_count(pane) - pane->inlined.rows.count];
	} else if (row >= sampled_count(pane)) {
		entry.table = &pane->inlined;
		entry.row = &pane->inlined.rows.items[row - sampled_count(pane)];
	} else if (pane->comparison.changes.count) {
		entry.change = &pane->comparison.changes.items[row];
		entry.table = entry.change->vanished ? &pane->before : &pane->table;
		entry.row = entry.change->row;
	} else {
		entry.row = &pane->table.rows.items[row];
	}
	assert(!!entry.row + !!entry.match + !!entry.process == 1);
	return entry;
}

static const struct sample_pane *pane_of(const struct grid *grid)
{
	return CONTAINER_OF(grid, struct sample_pane, grid);
}

static struct row_view view_of(const struct sample_pane *pane, const struct sample_entry *entry)
{
	return (struct row_view){ entry->table, entry->row, &pane->profile->labels,
				  pane->profile->options->demangle };
}

static uint64_t row_id(const struct grid *grid, size_t row)
{
	const struct sample_entry entry = sample_pane_entry(pane_of(grid), row);

	if (entry.process)
		return hash_mix(entry.process->birth, entry.process->id);
	return entry.row ? entry.row->id : entry.match->function.id;
}

static double cell_figure(const struct grid *grid, size_t row, const struct grid_column *column)
{
	const struct sample_entry entry = sample_pane_entry(pane_of(grid), row);
	const struct row_view view = view_of(pane_of(grid), &entry);
	const struct column *shared = column->data;

	if (column->type == COLUMN_SIGNAL)
		return signal_cell_figure(pane_of(grid), &entry, column);
	if (entry.process && column->type == COLUMN_FIGURE)
		return 0;
	if (!entry.row || (!entry.change && column->type >= COLUMN_CHANGE))
		return NAN;
	if (column->type == COLUMN_CHANGE)
		return fabs(entry.change->now - entry.change->before);
	if (column->type == COLUMN_BEFORE)
		return entry.change->before;
	if (column->type == COLUMN_TEXT) {
		autofree char *id = shared->text(shared, &view);

		return id ? strtod(id, NULL) : NAN;
	}
	return entry.change && entry.change->vanished ? 0 : shared->figure(&view);
}

static char *cell_text(const struct grid *grid, size_t row, const struct grid_column *column)
{
	const struct sample_pane *pane = pane_of(grid);
	const struct sample_entry entry = sample_pane_entry(pane, row);
	const struct row_view view = view_of(pane, &entry);
	const struct column *shared = column->data;

	if (column->type == COLUMN_SIGNAL)
		return signal_cell_text(pane, &entry, column);
	if (entry.process)
		return NULL;
	if (shared == name_column(pane) && row < pane->names.of_row.count)
		return mem_strdup(pane->names.of_row.items[row]);
	if (shared == name_column(pane) && entry.table == &pane->inlined)
		return row_text(entry.row, KEY_FUNCTION, view.demangle);
	if (entry.row)
		return shared->text(shared, &view);
	if (shared == key_column(KEY_DSO))
		return mem_strdup(dso_label(&pane->profile->labels, entry.match->function.dso));
	if (shared != name_column(pane))
		return NULL;

	/* A name that was found by its other spelling must still pass the filter. */
	char *text = function_text(&entry.match->function, pane->profile->options->demangle);

	if (strcasestr(text, grid->filter))
		return text;
	free(text);
	return mem_strdup(grid->filter);
}

static void draw_number(struct pen *pen, enum style style, const struct column *shared,
			double value)
{
	const struct number_text number = number_fixed(value, shared->decimals);
	autofree char *text =
		mem_printf("%s%s", number.text, isfinite(value) ? shared->suffix ?: "" : "");

	pen_right(pen, style,
		  shared == &longest_column ? number_latency(value).text
		  : shared == &rate_column || (shared == &waits_column && value >= 10) ||
				  (int)strlen(text) > pen_remaining(pen)
			  ? number_short(value).text
			  : text);
}

static void draw_change(struct pen *pen, const struct sample_pane *pane,
			const struct sample_entry *entry)
{
	const enum measure measure = pane->comparison.measure;
	const double difference = entry->change->now - entry->change->before;
	const double unit =
		measure == MEASURE_RATE
			? table_measure(entry->table, &entry->table->total, measure) / 100
			: 1;

	pen_right(pen,
		  fabs(difference) < notable_change * unit ? STYLE_FAINT
		  : difference > 0			   ? STYLE_HOT
							   : STYLE_GOOD,
		  change_text(measure, difference).text);
}

static bool is_dotted_waker(const struct column *column, const struct row_view *view)
{
	struct function function;

	return view->row && column->key == KEY_WAKER_CALLER &&
	       row_caller(view->row, KEY_WAKER_CALLER, &function) &&
	       function_is_in_package(&function);
}

static void draw_text(const struct grid *grid, size_t row, const struct grid_column *column,
		      struct pen *pen)
{
	const struct sample_entry entry = sample_pane_entry(pane_of(grid), row);
	const struct row_view view = view_of(pane_of(grid), &entry);
	autofree char *text = cell_text(grid, row, column);
	const bool has_line = pane_of(grid)->spec.keys & KEY_BIT(KEY_SRCLINE);
	struct function function = {};

	if (entry.match)
		function = entry.match->function;
	else
		column_function(column->data, &view, &function);

	const struct key_cell cell = {
		grid,
		entry.match ? entry.match->function.dso : row_dso(entry.row),
		text ?: "-",
		column->filterable ? STYLE_PLAIN : STYLE_FAINT,
		entry.row && column->data == name_column(pane_of(grid)) ? entry.row->copies : 0,
		function_is_in_package(&function) || is_dotted_waker(column->data, &view),
		has_line ? NULL : namesakes_mark(&view.labels->functions, &function),
	};

	keys_draw_cell(column->data, &cell, pen);
}

static void draw_cell(const struct grid *grid, size_t row, const struct grid_column *column,
		      struct pen *pen)
{
	const struct sample_pane *pane = pane_of(grid);
	const struct sample_entry entry = sample_pane_entry(pane, row);

	if (column->type == COLUMN_SIGNAL) {
		signal_cell_draw(pane, &entry, column, pen);
	} else if (entry.process) {
		if (column->type == COLUMN_FIGURE)
			draw_number(pen, STYLE_FAINT, column->data, 0);
	} else if (column->type == COLUMN_TEXT) {
		draw_text(grid, row, column, pen);
	} else if (entry.match) {
		if (column->type == COLUMN_TREND)
			pen_text(pen, STYLE_FAINT,
				 entry.match->variable ? "variable" : "no samples");
		else
			pen_right(pen, STYLE_FAINT, "-");
	} else if (!entry.change && column->type >= COLUMN_CHANGE) {
		pen_right(pen, STYLE_FAINT, "-");
	} else if (column->type == COLUMN_TREND) {
		if (entry.table != &pane->inlined)
			trends_draw(&pane->trends, entry.row->id, pen);
	} else if (column->type == COLUMN_CHANGE) {
		draw_change(pen, pane, &entry);
	} else if (column->type == COLUMN_BEFORE) {
		pen_right(pen, entry.change->is_new ? STYLE_WARM : STYLE_FAINT,
			  entry.change->is_new
				  ? "new"
				  : measure_text(pane->comparison.measure, entry.change->before)
					    .text);
	} else if (column->data == &share_column && entry.change && entry.change->vanished) {
		pen_right(pen, STYLE_GOOD, "gone");
	} else {
		const double value = cell_figure(grid, row, column);
		const bool notable = column->data == &share_column && value >= notable_share;

		draw_number(pen, notable ? STYLE_STRONG : STYLE_PLAIN, column->data, value);
	}
}

static double sum_between(const struct grid *grid, size_t first, size_t end,
			  const struct grid_column *column)
{
	double sum = 0;

	for (size_t i = first; i < end; i++)
		if (grid->shown.items[i] < sampled_count(pane_of(grid)))
			sum += cell_figure(grid, grid->shown.items[i], column);
	return sum;
}

/* If the grid holds the whole table, subtracting the few rows above is the faster way. */
static double sum_from(const struct grid *grid, size_t first, const struct grid_column *column)
{
	const struct sample_pane *pane = pane_of(grid);
	const struct table *table = &pane->table;
	const struct column *shared = column->data;

	if (*grid->filter || grid_match_count(grid) != table->rows.count ||
	    grid->row_count != table->rows.count || table->query.relation ||
	    isnan(table->total.cpu_seconds) || shared == &waits_column)
		return sum_between(grid, first, grid_match_count(grid), column);

	const struct row total = { .self = table->total };
	const struct row_view all = { table, .row = &total };

	return fdim(shared->figure(&all), sum_between(grid, 0, first, column));
}

static void draw_rest(const struct grid *grid, size_t first, const struct grid_column *column,
		      struct pen *pen)
{
	const struct grid_column *name = grid->columns.items;

	while (name->priority != PRIORITY_NAME)
		name++;
	if (column == name)
		pen_printf(pen, STYLE_FAINT, "%zu more", grid_match_count(grid) - first);
	/* Callers share their samples with their callees, so children do not add up. */
	if (column->type != COLUMN_FIGURE || column->data == &children_column ||
	    column->data == &longest_column)
		return;
	draw_number(pen, STYLE_FAINT, column->data, sum_from(grid, first, column));
}

static const struct grid_rows sample_rows = { row_id, draw_cell, cell_figure, cell_text,
					      draw_rest };

static struct grid_column *add_figure(struct grid *grid, const char *title,
				      enum sample_column_type type, const struct column *shared,
				      enum column_priority priority)
{
	return grid_add_column(grid, (struct grid_column){ title, type, shared, SORT_FIGURE,
							   .right = true, .widths.min = 6,
							   .priority = priority });
}

void sample_pane_choose_columns(struct sample_pane *pane)
{
	struct grid *grid = &pane->grid;
	const struct sampled_event *event = pane->table.query.event;
	const struct column *load =
		event && event->unit == WEIGHT_COUNT ? &rate_column : &cpu_column;
	const bool of_waits = pane_lists_waits(&pane->spec);

	grid->rows = &sample_rows;
	grid->columns.count = 0;
	/* A pane of waits has many columns, and its share says little that wait% does not. */
	if (!of_waits)
		add_figure(grid, share_column.title, COLUMN_FIGURE, &share_column, PRIORITY_SHARE)
			->presorted = true;
	add_figure(grid, column_title(load, event), COLUMN_FIGURE, load,
		   of_waits ? PRIORITY_SHARE : PRIORITY_LOAD)
		->presorted = of_waits;
	for (const struct column *const *column = wait_columns; of_waits && *column; column++)
		add_figure(grid, (*column)->title, COLUMN_FIGURE, *column, PRIORITY_BEFORE);
	if (pane->table.query.children)
		add_figure(grid, children_column.title, COLUMN_FIGURE, &children_column,
			   PRIORITY_CHILDREN);
	if (pane->comparison.changes.count) {
		add_figure(grid, "change", COLUMN_CHANGE, NULL, PRIORITY_CHANGE)->preferred = true;
		add_figure(grid, "before", COLUMN_BEFORE, NULL, PRIORITY_BEFORE);
	}
	if (!pane->spec.relation)
		grid_add_column(grid, (struct grid_column){ "trend", COLUMN_TREND,
							    .widths.min = TREND_CELLS,
							    .priority = PRIORITY_TREND });
	signal_columns_add(pane);
	keys_add_columns(grid, &pane->spec, &pane->table.query, &pane->profile->labels);
}
