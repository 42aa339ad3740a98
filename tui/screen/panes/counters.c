#include "tui/screen/panes/counters.h"

#include "core/base/text.h"
#include "tui/reports/columns.h"

#include <math.h>

enum counter_column_type {
	COLUMN_LABEL,
	COLUMN_LOAD, /* a figure with a bar */
	COLUMN_FIGURE,
	COLUMN_SHARE,
	COLUMN_HOTTEST,
};

enum {
	LOAD_WIDTH = 4, /* the figure before a bar */
	PERCENT_WIDTH = 5,
	RATIO_WIDTH = 8, /* ~0.00045 */
	LABEL_LIMIT = 24,
	/* Figures rank among themselves by their own importance, far below this. */
	TOP_PRIORITY = 1000000,
};

static bool is_cpu_time(const struct stat_column *stat)
{
	static const char *const names[] = { "user", "system", "interrupts", "iowait", "steal" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_equal(stat->name, names[i]))
			return true;
	return false;
}

static const struct counter_pane *pane_of(const struct grid *grid)
{
	return CONTAINER_OF(grid, struct counter_pane, grid);
}

static const struct stat_column *stat_columns(const struct counter_pane *pane, size_t *count)
{
	struct selection *selection = pane->profile->options->selection;

	*count = 0;
	return selection ? selection_columns(selection, count) : NULL;
}

/* As it is shown: a count becomes a rate. */
static struct reading counter_reading(const struct counter_pane *pane, size_t row,
				      const struct stat_column *stat)
{
	const struct aggregate *aggregate = &pane->groups.aggregate;
	size_t count;
	struct reading reading = selection_evaluate(pane->profile->options->selection,
						    stat - stat_columns(pane, &count), aggregate,
						    &aggregate->rows.items[row]);

	if (stat->style == STAT_COUNT)
		reading.value *= 1e9 / aggregate_reading(aggregate, &aggregate->rows.items[row],
							 "duration_time")
					       .value;
	if (!reading.counted || !isfinite(reading.value))
		return (struct reading){ .value = NAN };
	return reading;
}

static bool row_is_estimated(const struct counter_pane *pane, size_t row)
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

static double cell_figure(const struct grid *grid, size_t row, const struct grid_column *column)
{
	const struct counter_pane *pane = pane_of(grid);
	const struct row *samples = pane->groups.joined.items[row];

	if (column->data)
		return counter_reading(pane, row, column->data).value;
	if (!pane->largest_share)
		return NAN;
	return samples ? table_share(&pane->groups.samples, samples->self.weight) : 0;
}

static char *cell_text(const struct grid *grid, size_t row, const struct grid_column *column)
{
	const struct counter_pane *pane = pane_of(grid);
	const struct row_view view = { &pane->groups.samples, pane->groups.joined.items[row],
				       .demangle = pane->profile->options->demangle };

	if (column->type == COLUMN_LABEL)
		return mem_strdup(pane->groups.aggregate.rows.items[row].group.label);
	return view.row ? hottest_column.text(&hottest_column, &view) : NULL;
}

static struct number_text format_figure(const struct grid_column *column, double value)
{
	const struct stat_column *stat = column->data;
	const enum stat_style style = stat ? stat->style : STAT_PERCENT;
	struct number_text number = number_short(value);

	/* Miss rates are small, so their tenths matter. */
	if (style == STAT_PERCENT && fabs(value) < 1000)
		return number_fixed(value,
				    stat && column->type == COLUMN_FIGURE && !is_cpu_time(stat));
	if (style == STAT_NUMBER && value && fabs(value) < 0.1)
		snprintf(number.text, sizeof(number.text), fabs(value) < 1e-4 ? "%.0e" : "%.2g",
			 value);
	else if (style == STAT_NUMBER && fabs(value) < 9.995)
		return number_fixed(value, 2);
	return number;
}

static void draw_figure(const struct grid *grid, size_t row, const struct grid_column *column,
			struct pen *pen)
{
	const struct reading reading =
		column->data ? counter_reading(pane_of(grid), row, column->data)
			     : (struct reading){ .value = cell_figure(grid, row, column) };
	const double value = reading.value;
	const struct number_text number = format_figure(column, value);
	autofree char *text = mem_printf("%s%s%s", reading.estimated ? "~" : "", number.text,
					 column->type != COLUMN_FIGURE && !isnan(value) ? "%" : "");

	struct pen digits =
		pen_take(pen, column->type == COLUMN_LOAD ? MAX(text_columns(text), LOAD_WIDTH)
							  : pen_remaining(pen));

	pen_right(&digits, isnan(value) ? STYLE_FAINT : STYLE_PLAIN, text);
	pen_take(pen, 1);
	pen_bar(pen, style_of_load(value / 100), value / 100);
}

static void draw_cell(const struct grid *grid, size_t row, const struct grid_column *column,
		      struct pen *pen)
{
	if (column->type != COLUMN_LABEL && column->type != COLUMN_HOTTEST) {
		draw_figure(grid, row, column, pen);
		return;
	}

	autofree char *text = cell_text(grid, row, column);
	struct function hottest;

	if (column->type == COLUMN_LABEL)
		pen_text(pen, STYLE_PLAIN, text);
	else if (text && row_hottest(pane_of(grid)->groups.joined.items[row], &hottest))
		pen_name(pen, STYLE_PLAIN, text, function_is_in_package(&hottest));
	else
		pen_text(pen, STYLE_FAINT, "-");
}

static const struct grid_rows counter_cells = { row_id, draw_cell, cell_figure, cell_text, NULL };

static bool is_percent(const struct grid_column *column)
{
	const struct stat_column *stat = column->data;

	return stat ? stat->style == STAT_PERCENT : column->sort == SORT_FIGURE;
}

/* The column that the heat map shows. */
static const struct grid_column *heat_column(const struct grid *grid)
{
	const struct grid_column *column = grid_sort_column(grid);

	if (!is_percent(column))
		for (column = grid->columns.items; !is_percent(column);)
			column++;
	return column;
}

static struct heat_cell heat_cell(const struct grid *grid, size_t row)
{
	return (struct heat_cell){ pane_of(grid)->groups.aggregate.rows.items[row].group.label,
				   cell_figure(grid, row, heat_column(grid)) };
}

/* Whether the scope leaves out work that the counters cannot. */
static bool counters_exceed_scope(const struct counter_pane *pane)
{
	const struct scope *scope = &pane->profile->scope;
	const bool by_task = scope->one_process || scope->one_thread || scope->cgroup;

	return scope->dso || scope->reason || scope->comm || scope->comms || scope->dsos ||
	       scope->symbols || (by_task && pane->grouping != GROUP_THREAD);
}

/* A column stays once it has had a value, or the pane would shift with each gap in the counts. */
static bool was_ever_measured(struct counter_pane *pane, const struct stat_column *stat)
{
	uint32_t number;

	if (stringset_find(&pane->measured, stat->name, &number))
		return true;
	for (size_t row = 0; row < pane->groups.aggregate.rows.count; row++)
		if (counter_reading(pane, row, stat).counted) {
			stringset_add(&pane->measured, stat->name);
			return true;
		}
	return false;
}

static struct grid_column load_column(const struct counter_pane *pane, const char *title,
				      const struct stat_column *stat)
{
	return (struct grid_column){ title,
				     COLUMN_LOAD,
				     stat,
				     SORT_FIGURE,
				     .preferred = pane->grouping == GROUP_THREAD,
				     .widths = { PERCENT_WIDTH + 5, PERCENT_WIDTH + 24, 1 },
				     .priority = TOP_PRIORITY - 1 };
}

/* Returns whether one of them has the bar. */
static bool add_stat_columns(struct counter_pane *pane)
{
	size_t count;
	const struct stat_column *stats = stat_columns(pane, &count);
	bool has_load = false;

	for (const struct stat_column *stat = stats; count--; stat++) {
		const struct grid_column column = {
			stat->title,
			COLUMN_FIGURE,
			stat,
			SORT_FIGURE,
			.right = true,
			.widths.min = is_cpu_time(stat)				  ? LOAD_WIDTH
				      : stat->named && stat->style == STAT_NUMBER ? RATIO_WIDTH
										  : PERCENT_WIDTH,
			.priority = stat->named ? TOP_PRIORITY - 2 : stat->importance
		};

		if (!selection_shows(pane->profile->options->selection, stat - stats,
				     &pane->groups.aggregate))
			continue;
		if (text_equal(stat->name, "busy")) {
			grid_add_column(&pane->grid, load_column(pane, stat->title, stat));
			has_load = true;
		} else if (stat->named || was_ever_measured(pane, stat)) {
			grid_add_column(&pane->grid, column);
		}
	}
	return has_load;
}

static void choose_columns(struct counter_pane *pane)
{
	const bool by_thread = pane->grouping == GROUP_THREAD;
	struct grid *grid = &pane->grid;
	int label_width = by_thread ? LABEL_LIMIT / 2 : 0;

	array_each(row, &pane->groups.aggregate.rows)
		label_width = CLAMP((int)strlen(row->group.label), label_width, LABEL_LIMIT);
	pane->map.label_width = label_width;
	grid->columns.count = 0;
	grid_add_column(grid, (struct grid_column){ grouping_name(pane->grouping), COLUMN_LABEL,
						    .sort = SORT_TEXT, .presorted = !by_thread,
						    .filterable = true, .widths.min = label_width,
						    .priority = TOP_PRIORITY });
	if (!add_stat_columns(pane))
		grid_add_column(grid, load_column(pane, share_column.title, NULL));
	else if (counters_exceed_scope(pane))
		grid_add_column(grid, (struct grid_column){ share_column.title, COLUMN_SHARE,
							    .sort = SORT_FIGURE, .right = true,
							    .widths.min = PERCENT_WIDTH,
							    .priority = TOP_PRIORITY - 3 });
	if (profile_expects_samples(pane->profile))
		grid_add_column(grid,
				(struct grid_column){
					column_title(&hottest_column, pane->profile->event),
					COLUMN_HOTTEST, .sort = SORT_TEXT, .widths = { 12, 60, 1 },
					.priority = TOP_PRIORITY - 3 });
}

void counter_pane_deinit(struct counter_pane *pane)
{
	counter_rows_deinit(&pane->groups);
	stringset_deinit(&pane->measured);
	grid_deinit(&pane->grid);
}

void counter_pane_regroup(struct counter_pane *pane, int step)
{
	pane->grouping = (pane->grouping + GROUPING_COUNT + step) % GROUPING_COUNT;
	pane->grid.pinned = false;
	pane->generation = 0;
}

static void load_rows(struct counter_pane *pane)
{
	const struct profile *profile = pane->profile;
	struct counter_rows *groups = &pane->groups;
	struct query query = profile_query(profile, 0);

	query.grouping = pane->grouping;
	counter_rows_deinit(groups);
	counter_rows_init(groups, profile->session, &query);
	counter_rows_join_samples(groups, query);
	pane->largest_share = 0;
	array_each(row, &groups->joined)
		if (*row)
			pane->largest_share =
				MAX(pane->largest_share,
				    table_share(&groups->samples, (*row)->self.weight));
}

void counter_pane_update(struct counter_pane *pane, const struct profile *profile)
{
	if (profile_changed_since(profile, &pane->generation)) {
		pane->profile = profile;
		pane->grid.rows = &counter_cells;
		pane->map.grid = &pane->grid;
		pane->map.cell = heat_cell;
		load_rows(pane);
		choose_columns(pane);
		grid_load(&pane->grid, pane->groups.aggregate.rows.count);
	}
	grid_arrange(&pane->grid);
}

int counter_pane_fit(struct counter_pane *pane, int width, int max_height)
{
	const int max_rows = max_height - GRID_HEAD_LINES;
	const bool fits = (ptrdiff_t)pane->grid.shown.count <= max_rows;

	/* Threads come and go, and have no place that a map could show. */
	pane->as_map = !fits && max_rows > 1 && pane->grouping != GROUP_THREAD;
	if (pane->as_map)
		return GRID_HEAD_LINES + 1 + heatmap_fit(&pane->map, width, max_rows - 1);
	return fits && pane->grouping != GROUP_THREAD
		       ? GRID_HEAD_LINES + MAX((int)pane->grid.shown.count, 1)
		       : max_height;
}

/* A recording's samples that fall in no group of CPUs. */
static bool lacks_cpus(const struct counter_pane *pane)
{
	return !pane->profile->options->selection &&
	       !session_source(pane->profile->session)->stored &&
	       pane->profile->totals.total.weight && pane->grid.row_count && !pane->largest_share;
}

static char *remark(const struct counter_pane *pane)
{
	const struct grid *grid = &pane->grid;

	if (lacks_cpus(pane))
		return mem_strdup("perf record --sample-cpu would fill these in");
	if (pane->as_map)
		return mem_printf("%s, in percent", heat_column(grid)->title);
	if (counters_exceed_scope(pane) && pane->profile->options->selection)
		return mem_strdup("only share and hottest follow the scope");
	return NULL;
}

void counter_pane_draw(struct counter_pane *pane, struct rect area, bool focused)
{
	struct grid *grid = &pane->grid;
	struct rect title = rect_take_top(&area, 1);

	pane->map.full = heat_column(grid)->data ? 100 : pane->largest_share;
	if (pane->as_map)
		heatmap_draw(&pane->map, rect_take_top(&area, area.height - 2), focused);
	grid_place(grid, area);
	if (grid->shown.count)
		grid_draw(grid, area, focused && !pane->as_map);
	else
		explanation_draw(area, STYLE_FAINT,
				 grid->row_count ? "Nothing matches. Esc clears the filter."
						 : "No counts in this scope at this time.");

	autofree char *text = mem_printf("Counters by %s", grouping_name(pane->grouping));
	autofree char *words = remark(pane);

	title_draw(&title,
		   (struct title){ text, grid->filter, words, .focused = focused,
				   .hidden = pane->as_map ? pane->map.hidden : grid->hidden });
}

void counter_pane_move(struct counter_pane *pane, enum motion motion)
{
	if (pane->as_map)
		heatmap_move(&pane->map, motion);
	else
		grid_move(&pane->grid, motion);
}

bool counter_pane_click(struct counter_pane *pane, int y, int x)
{
	return (pane->as_map && heatmap_click(&pane->map, y, x)) || grid_click(&pane->grid, y, x);
}

const struct aggregate_row *counter_pane_selected(const struct counter_pane *pane)
{
	size_t row;

	return grid_selected(&pane->grid, &row) ? &pane->groups.aggregate.rows.items[row] : NULL;
}

bool counter_pane_get_selected(const struct counter_pane *pane, struct selected_row *selected)
{
	const struct aggregate_row *row = counter_pane_selected(pane);

	if (row && pane->grouping == GROUP_THREAD) {
		selected->scope.one_thread = true;
		selected->scope.tid = row->group.id.thread;
	} else if (row && pane->grouping != GROUP_GLOBAL) {
		selected_set_cpus(selected, &row->group.cpus);
	}
	return row;
}

void counter_pane_describe(const struct counter_pane *pane, struct description *description)
{
	const struct aggregate_row *row = counter_pane_selected(pane);

	if (!row)
		return;

	const char *caution = row_is_estimated(pane, row - pane->groups.aggregate.rows.items)
				      ? "  ~ marks an estimate"
				      : "";
	autofree char *cpus = cpuset_list(&row->group.cpus);

	description->name = mem_strdup(row->group.label);
	if (pane->grouping == GROUP_THREAD)
		description->details = mem_printf("in process %d%s", row->pid, caution);
	else
		description->details =
			mem_printf("CPU%s %s%s", cpuset_count(&row->group.cpus) == 1 ? "" : "s",
				   cpus, caution);
}
