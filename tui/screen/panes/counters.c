#include "tui/screen/panes/counters.h"

#include "tui/screen/gathering.h"
#include "tui/screen/panes/counter_parts.h"
#include "tui/screen/widgets/title.h"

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
	pane->version = 0;
}

static void load_rows(struct counter_pane *pane, const struct app *app)
{
	struct counter_rows *groups = &pane->groups;
	struct query query = app_query(app, 0);

	query.grouping = pane->grouping;
	counter_rows_deinit(groups);
	counter_rows_init(groups, app->session, &query);
	counter_rows_join_samples(groups, query);
	pane->largest_share = 0;
	array_each(row, &groups->joined)
		if (*row)
			pane->largest_share =
				MAX(pane->largest_share,
				    table_share(&groups->samples, (*row)->self.weight));
}

void counter_pane_update(struct counter_pane *pane, struct app *app)
{
	gather_by_thread(app, pane->grouping == GROUP_THREAD);
	if (app_changed_since(app, &pane->version)) {
		pane->app = app;
		pane->grid.rows = &counter_cells;
		pane->map.grid = &pane->grid;
		pane->map.cell = counter_heat_cell;
		load_rows(pane, app);
		counter_pane_choose_columns(pane);
		grid_load(&pane->grid, pane->groups.aggregate.rows.count);
	}
	grid_arrange(&pane->grid);
}

int counter_pane_fit(struct counter_pane *pane, int width, int most_height)
{
	const int most_rows = most_height - GRID_HEAD_LINES;
	const bool fits = (ptrdiff_t)pane->grid.shown.count <= most_rows;

	/* Threads come and go, and have no place that a map could show. */
	pane->as_map = !fits && most_rows > 1 && pane->grouping != GROUP_THREAD;
	if (pane->as_map)
		return GRID_HEAD_LINES + 1 + heatmap_fit(&pane->map, width, most_rows - 1);
	return fits && pane->grouping != GROUP_THREAD
		       ? GRID_HEAD_LINES + MAX((int)pane->grid.shown.count, 1)
		       : most_height;
}

bool counters_exceed_scope(const struct counter_pane *pane)
{
	const struct scope *scope = &pane->app->scope;
	const bool by_task = scope->one_process || scope->one_thread || scope->cgroup;

	return scope->dso || scope->reason || scope->comm || scope->comms || scope->dsos ||
	       scope->symbols || (by_task && pane->grouping != GROUP_THREAD);
}

/* A recording's samples that fall in no group of CPUs. */
static bool lacks_cpus(const struct counter_pane *pane)
{
	return !pane->app->options->selection && pane->app->totals.total.weight &&
	       pane->grid.row_count && !pane->largest_share;
}

static char *remark(const struct counter_pane *pane)
{
	const struct grid *grid = &pane->grid;

	if (lacks_cpus(pane))
		return mem_strdup("perf record --sample-cpu would fill these in");
	if (pane->as_map)
		return mem_printf("%s, in percent", counter_heat_column(grid)->title);
	if ((ptrdiff_t)grid->shown.count >= grid->area.height && grid->shown.count)
		return mem_printf("%zu of %zu", grid->cursor + 1, grid->shown.count);
	if (counters_exceed_scope(pane) && pane->app->options->selection)
		return mem_strdup("only share and hottest follow the scope");
	return NULL;
}

void counter_pane_draw(struct counter_pane *pane, struct rect area, bool focused)
{
	struct grid *grid = &pane->grid;
	struct rect title = rect_take_top(&area, 1);

	pane->map.full = counter_heat_column(grid)->data ? 100 : pane->largest_share;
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

	title_draw(&title, (struct title){ text, grid->filter, words, focused });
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

bool counter_pane_pick(const struct counter_pane *pane, struct pick *pick)
{
	const struct aggregate_row *row = counter_pane_selected(pane);

	if (row && pane->grouping == GROUP_THREAD) {
		pick->scope.one_thread = true;
		pick->scope.tid = row->group.id.thread;
	} else if (row && pane->grouping != GROUP_GLOBAL) {
		pick_cpus(pick, &row->group.cpus);
	}
	return row;
}

void counter_pane_describe(const struct counter_pane *pane, struct description *description)
{
	const struct aggregate_row *row = counter_pane_selected(pane);

	if (!row)
		return;

	const char *caution =
		counter_row_is_estimated(pane, row - pane->groups.aggregate.rows.items)
			? "  ~ marks an estimate"
			: "";
	autofree char *cpus = cpuset_list(&row->group.cpus);

	description->name = mem_strdup(row->group.label);
	if (pane->grouping == GROUP_THREAD)
		description->facts = mem_printf("in process %d%s", row->pid, caution);
	else
		description->facts =
			mem_printf("CPU%s %s%s", cpuset_count(&row->group.cpus) == 1 ? "" : "s",
				   cpus, caution);
}
