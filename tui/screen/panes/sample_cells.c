/* What is in the cells of a pane of samples. */
#include "core/base/text.h"
#include "tui/screen/panes/sample_parts.h"

#include <math.h>

enum {
	DSO_START = 3 /* columns of a name that no mark displaces */
};

/* Smaller changes, in CPU% or in percent of the whole, are mostly the luck of sampling. */
static const double notable_change = 1, notable_share = 10;

static char *process_name(UNUSED const struct column *column, const struct row_view *view)
{
	return mem_strdup(row_thread(view->row)->process_comm);
}

static char *short_cgroup(UNUSED const struct column *column, const struct row_view *view)
{
	const char *path = row_thread(view->row)->cgroup;

	return path ? cgroup_label(path) : NULL;
}

const struct column process_column = { "process", .text = process_name };
const struct column cgroup_column = { "cgroup", .text = short_cgroup };

static const struct sample_pane *pane_of(const struct grid *grid)
{
	return CONTAINER_OF(grid, struct sample_pane, grid);
}

static struct row_view view_of(const struct sample_pane *pane, const struct sample_entry *entry)
{
	return (struct row_view){ entry->table, entry->row, &pane->app->labels,
				  pane->app->options->demangle };
}

static uint64_t row_id(const struct grid *grid, size_t row)
{
	const struct sample_entry entry = sample_pane_entry(pane_of(grid), row);

	return entry.row ? entry.row->id : entry.match->function.id;
}

static double row_figure(const struct grid *grid, size_t row, const struct grid_column *column)
{
	const struct sample_entry entry = sample_pane_entry(pane_of(grid), row);
	const struct row_view view = view_of(pane_of(grid), &entry);
	const struct column *shared = column->data;

	if (!entry.row)
		return NAN;
	if (column->role == ROLE_CHANGE)
		return fabs(entry.change->now - entry.change->before);
	if (column->role == ROLE_BEFORE)
		return entry.change->before;
	if (column->role == ROLE_TEXT) {
		autofree char *id = shared->text(shared, &view);

		return id ? strtod(id, NULL) : NAN;
	}
	return entry.change && entry.change->vanished ? 0 : shared->figure(&view);
}

static char *row_words(const struct grid *grid, size_t row, const struct grid_column *column)
{
	const struct sample_pane *pane = pane_of(grid);
	const struct sample_entry entry = sample_pane_entry(pane, row);
	const struct row_view view = view_of(pane, &entry);
	const struct column *shared = column->data;

	if (shared == key_column(KEY_SYMBOL) && row < pane->names.of_row.count)
		return mem_strdup(pane->names.of_row.items[row]);
	if (entry.row)
		return shared->text(shared, &view);
	if (shared == key_column(KEY_DSO))
		return mem_strdup(dso_label(&pane->app->labels, entry.match->function.dso));
	if (shared != key_column(KEY_SYMBOL))
		return NULL;

	/* Whichever spelling found it, the filter must let it through. */
	char *text = function_text(&entry.match->function, pane->app->options->demangle);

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
		  shared == &rate_column || (int)strlen(text) > pen_room(pen)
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

/* The mark that tells it from a namesake outlasts all but the start of its name. */
static void draw_dso(struct pen *pen, enum style style, const struct dso *dso, const char *label)
{
	const char *mark = text_after(label, dso->name) ?: "";
	const int room =
		MAX(pen_room(pen) - text_columns(mark), DSO_START + text_columns(glyphs->ellipsis));
	struct pen name = pen_take(pen, MIN(text_columns(dso->name), room));

	style = dso_is_kernel(dso) ? STYLE_KERNEL : style;
	pen_text(&name, style, dso->name);
	pen_text(pen, style, mark);
}

static bool shows_symbols(const struct grid *grid)
{
	array_each(column, &grid->columns)
		if (column->data == key_column(KEY_SYMBOL))
			return column->width;
	return false;
}

/* Where there is no line, the text names the function, as the next column may. */
static void draw_source_line(struct pen *pen, const struct grid *grid, const char *text)
{
	if (!text_after(text, "??:0"))
		pen_tail(pen, STYLE_PLAIN, text);
	else
		pen_text(pen, STYLE_FAINT, shows_symbols(grid) ? "??:0" : text);
}

static void draw_words(const struct grid *grid, size_t row, const struct grid_column *column,
		       struct pen *pen)
{
	const struct sample_entry entry = sample_pane_entry(pane_of(grid), row);
	const struct column *shared = column->data;
	const enum style style = column->searched ? STYLE_PLAIN : STYLE_FAINT;
	autofree char *known = row_words(grid, row, column);
	const char *text = known ?: "-";

	if (column->right)
		pen_right(pen, style, text);
	else if (shared == key_column(KEY_DSO))
		draw_dso(pen, style, entry.match ? entry.match->function.dso : row_dso(entry.row),
			 text);
	else if (shared == key_column(KEY_SYMBOL) || shared == &hottest_column)
		pen_name(pen, style, text);
	else if (shared == key_column(KEY_SRCLINE))
		draw_source_line(pen, grid, text);
	else if (shared == &cgroup_column)
		pen_tail(pen, style, text);
	else
		pen_text(pen, shared == key_column(KEY_REASON) ? STYLE_WARM : style, text);
}

static void draw_cell(const struct grid *grid, size_t row, const struct grid_column *column,
		      struct pen *pen)
{
	const struct sample_pane *pane = pane_of(grid);
	const struct sample_entry entry = sample_pane_entry(pane, row);

	if (column->role == ROLE_TEXT) {
		draw_words(grid, row, column, pen);
	} else if (entry.match) {
		if (column->role == ROLE_TREND)
			pen_text(pen, STYLE_FAINT,
				 entry.match->variable ? "variable" : "no samples");
		else
			pen_right(pen, STYLE_FAINT, "-");
	} else if (column->role == ROLE_TREND) {
		trends_draw(&pane->trends, entry.row->id, pen);
	} else if (column->role == ROLE_CHANGE) {
		draw_change(pen, pane, &entry);
	} else if (column->role == ROLE_BEFORE) {
		pen_right(pen, entry.change->is_new ? STYLE_WARM : STYLE_FAINT,
			  entry.change->is_new
				  ? "new"
				  : measure_text(pane->comparison.measure, entry.change->before)
					    .text);
	} else if (column->data == &share_column && entry.change && entry.change->vanished) {
		pen_right(pen, STYLE_GOOD, "gone");
	} else {
		const double value = row_figure(grid, row, column);
		const bool notable = column->data == &share_column && value >= notable_share;

		draw_number(pen, notable ? STYLE_STRONG : STYLE_PLAIN, column->data, value);
	}
}

static double sum_between(const struct grid *grid, size_t first, size_t end,
			  const struct grid_column *column)
{
	double sum = 0;

	for (size_t i = first; i < end; i++)
		sum += row_figure(grid, grid->shown.items[i], column);
	return sum;
}

/* Where the rows are the whole table, the few before tell the sum of the many after. */
static double sum_from(const struct grid *grid, size_t first, const struct grid_column *column)
{
	const struct sample_pane *pane = pane_of(grid);
	const struct table *table = &pane->table;
	const struct column *shared = column->data;

	if (*grid->filter || grid_match_count(grid) != table->rows.count ||
	    grid->row_count != table->rows.count || table->query.relation ||
	    isnan(table->total.cpu_seconds))
		return sum_between(grid, first, grid_match_count(grid), column);

	const struct row_view all = { table, .row = &(struct row){ .self = table->total } };

	return fdim(shared->figure(&all), sum_between(grid, 0, first, column));
}

static void draw_rest(const struct grid *grid, size_t first, const struct grid_column *column,
		      struct pen *pen)
{
	const struct grid_column *name = grid->columns.items;

	while (!name->searched)
		name++;
	if (column == name)
		pen_printf(pen, STYLE_FAINT, "%zu more", grid_match_count(grid) - first);
	/* Callers share their samples with their callees, so children do not add up. */
	if (column->role != ROLE_FIGURE || column->data == &children_column)
		return;
	draw_number(pen, STYLE_FAINT, column->data, sum_from(grid, first, column));
}

const struct grid_rows sample_rows = { row_id, draw_cell, row_figure, row_words, draw_rest };
