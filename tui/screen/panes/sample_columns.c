/* The columns of a pane of samples: which there are, and what is in them. */
#include "tui/columns.h"
#include "tui/screen/panes/samples.h"

#include <math.h>

enum role {
	ROLE_FIGURE, /* these two have a struct column as data */
	ROLE_TEXT,
	ROLE_TREND,
	ROLE_CHANGE,
	ROLE_BEFORE,
};

enum {
	NAME_IMPORTANCE = 100,
	COMM_WIDTH = 15,
};

/* Smaller changes, in CPU% or share, are mostly the luck of sampling. */
static const double notable_change = 1, notable_share = 10;

static double rate(const struct row_view *view)
{
	return (double)view->row->self.weight / view->table->seconds;
}

static char *process_name(UNUSED const struct column *column, const struct row_view *view)
{
	return mem_strdup(row_thread(view->row)->process_comm);
}

static char *short_cgroup(UNUSED const struct column *column, const struct row_view *view)
{
	const char *path = row_thread(view->row)->cgroup;

	return path ? cgroup_label(path) : NULL;
}

static const struct column rate_column = { "events/s", .figure = rate };
static const struct column process_column = { "process", .text = process_name };
static const struct column cgroup_column = { "cgroup", .text = short_cgroup };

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

static void draw_change(struct pen *pen, const struct change *change)
{
	const double difference = change->now - change->before;
	autofree char *text = mem_printf("%s%s",
					 difference >= 0.05    ? "+"
					 : difference <= -0.05 ? "-"
							       : "",
					 number_fixed(fabs(difference), 1).text);

	pen_right(pen,
		  difference >= notable_change	  ? STYLE_HOT
		  : difference <= -notable_change ? STYLE_GOOD
						  : STYLE_FAINT,
		  text);
}

static void draw_words(const struct grid *grid, size_t row, const struct grid_column *column,
		       struct pen *pen)
{
	const struct sample_entry entry = sample_pane_entry(pane_of(grid), row);
	const struct column *shared = column->data;
	autofree char *text = row_words(grid, row, column);
	enum style style = column->searched ? STYLE_PLAIN : STYLE_FAINT;

	if (shared == key_column(KEY_DSO) &&
	    dso_is_kernel(entry.row ? row_dso(entry.row) : entry.match->function.dso))
		style = STYLE_KERNEL;
	if (shared == key_column(KEY_REASON))
		style = STYLE_WARM;
	if (column->right)
		pen_right(pen, style, text ?: "-");
	else if (shared == key_column(KEY_SYMBOL) || shared == &hottest_column)
		pen_name(pen, style, text ?: "-");
	else
		pen_text(pen, style, text ?: "-");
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
		draw_change(pen, entry.change);
	} else if (column->role == ROLE_BEFORE) {
		pen_right(pen, entry.change->is_new ? STYLE_WARM : STYLE_FAINT,
			  entry.change->is_new ? "new"
					       : number_fixed(entry.change->before, 1).text);
	} else if (column->data == &share_column && entry.change && entry.change->vanished) {
		pen_right(pen, STYLE_GOOD, "gone");
	} else {
		const double value = row_figure(grid, row, column);
		const bool notable = column->data == &share_column && value >= notable_share;

		draw_number(pen, notable ? STYLE_STRONG : STYLE_PLAIN, column->data, value);
	}
}

static void draw_rest(const struct grid *grid, size_t first, const struct grid_column *column,
		      struct pen *pen)
{
	const struct grid_column *name = grid->columns.items;
	double sum = 0;

	while (!name->searched)
		name++;
	if (column == name)
		pen_printf(pen, STYLE_FAINT, "%zu more", grid->shown.count - first);
	/* Callers share their samples with their callees, so children do not add up. */
	if (column->role != ROLE_FIGURE || column->data == &children_column)
		return;
	for (size_t i = first; i < grid->shown.count; i++)
		sum += row_figure(grid, grid->shown.items[i], column);
	draw_number(pen, STYLE_FAINT, column->data, sum);
}

const struct grid_rows sample_rows = { row_id, draw_cell, row_figure, row_words, draw_rest };

static struct grid_column *add_figure(struct grid *grid, const char *title, enum role role,
				      const struct column *shared, int importance)
{
	array_push(&grid->columns,
		   (struct grid_column){ title, role, shared, SORT_FIGURE, .right = true,
					 .least = 6, .importance = importance });
	return &grid->columns.items[grid->columns.count - 1];
}

static void add_figures(struct sample_pane *pane)
{
	struct grid *grid = &pane->grid;
	const struct sampled_event *event = pane->table.query.event;
	const enum weight_unit unit = event ? event->unit : WEIGHT_CPU_TIME;

	add_figure(grid, share_column.title, ROLE_FIGURE, &share_column, 90)->natural = true;
	if (unit == WEIGHT_COUNT)
		add_figure(grid, rate_column.title, ROLE_FIGURE, &rate_column, 60);
	else
		add_figure(grid, unit == WEIGHT_WAIT_TIME ? "wait%" : cpu_column.title, ROLE_FIGURE,
			   &cpu_column, 60);
	if (pane->table.query.children)
		add_figure(grid, children_column.title, ROLE_FIGURE, &children_column, 65);
	if (pane->comparison.changes.count) {
		add_figure(grid, "change", ROLE_CHANGE, NULL, 80)->preferred = true;
		add_figure(grid, "before", ROLE_BEFORE, NULL, 62);
	}
	if (!pane->kind.relation)
		array_push(&grid->columns,
			   (struct grid_column){ "trend", ROLE_TREND, .least = TREND_CELLS,
						 .importance = 40 });
}

static void add_words(struct grid *grid, const struct column *shared, bool is_name, int importance)
{
	const bool is_first = importance == NAME_IMPORTANCE;
	const bool is_function = shared == key_column(KEY_SYMBOL) || shared == &hottest_column;
	const bool is_word = shared == key_column(KEY_REASON) || shared == &origin_column ||
			     shared == &level_column;
	struct grid_column column = { shared->title,
				      ROLE_TEXT,
				      shared,
				      SORT_TEXT,
				      .searched = is_name,
				      .least = is_first ? 15 : 10,
				      .most = shared == &cgroup_column && is_first ? 100 : 28,
				      .growth = 1,
				      .importance = importance };

	if (shared->is_id) {
		column.sort = SORT_RISING;
		column.right = true;
		column.least = 7;
		column.growth = 0;
	} else if (shared == key_column(KEY_COMM) || shared == key_column(KEY_WAKER) ||
		   shared == &process_column) {
		column.most = COMM_WIDTH;
		column.growth = 3;
	} else if (is_word) {
		column.least = shared == &level_column ? 1 : 9;
		column.growth = 0;
	} else if (is_function || (is_name && shared->key >= KEY_SRCLINE)) {
		column.least = !is_function ? 26 : is_name ? 16 : 14;
		column.most = is_name ? 100 : 60;
		column.growth = is_name ? 3 : 1;
	}
	array_push(&grid->columns, column);
}

static const struct column *column_for(const struct pane_kind *kind, enum key key)
{
	if (key == KEY_COMM && kind->keys == KEY_BIT(KEY_PID))
		return &process_column;
	return key == KEY_CGROUP ? &cgroup_column : key_column(key);
}

void sample_pane_choose_columns(struct sample_pane *pane)
{
	const struct pane_kind *kind = &pane->kind;
	struct grid *grid = &pane->grid;

	grid->columns.count = 0;
	add_figures(pane);
	for (size_t i = 0; i < kind->shown.count; i++) {
		const enum key key = kind->shown.keys[i];
		const bool own = kind->keys & KEY_BIT(key);

		add_words(grid, column_for(kind, key), i == 0 || (own && key != KEY_DSO),
			  i == 0 ? NAME_IMPORTANCE
			  : own	 ? 55
				 : 45);
	}
	if (kind->keys & KEY_BIT(KEY_DCACHELINE))
		add_words(grid, &level_column, false, 55);
	if (pane->table.query.hottest)
		add_words(grid, &hottest_column, false, 50);
	if (kind->keys == KEY_BIT(KEY_DSO))
		add_words(grid, &origin_column, false, 42);
}
