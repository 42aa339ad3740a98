#include "tui/screen/panes/samples.h"

#include "core/base/text.h"
#include "tui/screen/panes/empty.h"
#include "tui/screen/panes/sample_parts.h"
#include "tui/screen/widgets/title.h"

enum {
	MATCH_LIMIT = 32,
	TREND_MARGIN =
		200, /* rows out of sight, so that scrolling and reordering seldom need more */
};

static void forget_results(struct sample_pane *pane)
{
	comparison_deinit(&pane->comparison);
	pane->comparison = (struct comparison){};
	array_free(&pane->unsampled);
	*pane->looked_up = '\0';
	free(TAKE(pane->whereabouts));
}

void sample_pane_deinit(struct sample_pane *pane)
{
	forget_results(pane);
	name_cache_deinit(&pane->names);
	trends_deinit(&pane->trends);
	table_deinit(&pane->table);
	table_deinit(&pane->before);
	grid_deinit(&pane->grid);
}

static size_t sampled_count(const struct sample_pane *pane)
{
	return MAX(pane->table.rows.count, pane->comparison.changes.count);
}

struct sample_entry sample_pane_entry(const struct sample_pane *pane, size_t row)
{
	if (row >= sampled_count(pane))
		return (struct sample_entry){
			.match = &pane->unsampled.items[row - sampled_count(pane)]
		};
	if (!pane->comparison.changes.count)
		return (struct sample_entry){ &pane->table, .row = &pane->table.rows.items[row] };

	const struct change *change = &pane->comparison.changes.items[row];

	return (struct sample_entry){ change->vanished ? &pane->before : &pane->table, change->row,
				      .change = change };
}

/* Where stacks cover only a part of the period, callers' shares would read low. */
static bool has_children(const struct app *app)
{
	return (double)app->totals.stack_weight > 0.98 * (double)app->totals.total.weight;
}

static void run_queries(struct sample_pane *pane, struct app *app)
{
	struct query query = app_query(app, pane->kind.keys);
	const bool by_symbol = query.keys & KEY_BIT(KEY_SYMBOL);

	forget_results(pane);
	query.hottest = !by_symbol;
	query.relation = pane->kind.relation;
	query.relative = pane->relative;
	query.children = by_symbol && !query.relation && has_children(app);
	if (query.event)
		session_prepare(app->session, &query);
	app_renew_table(app, &pane->table, &query);
	if (query.event && period_has_baseline(&app->period)) {
		query.span = &app->baseline;
		session_prepare(app->session, &query);
		table_renew(&pane->before, &query);
		comparison_init(&pane->comparison, &pane->table, &pane->before);
	}
	name_cache_restart(&pane->names, &pane->table);
	sample_pane_choose_columns(pane);
	grid_load(&pane->grid, sampled_count(pane));
}

/* Until they are all there, the grid has only the heaviest rows. Returns whether it has all. */
static bool prepare_names(struct sample_pane *pane, struct app *app)
{
	struct grid *grid = &pane->grid;
	const size_t count = pane->table.rows.count;
	const bool needed =
		pane->kind.keys & KEY_BIT(KEY_SYMBOL) &&
		(*grid->filter || grid_sort_column(grid)->data == key_column(KEY_SYMBOL));

	if (!needed)
		name_cache_deinit(&pane->names);
	else if (!app->unfinished)
		name_cache_advance(&pane->names, &pane->table, app->options->demangle);
	if (needed && pane->names.of_row.count < count) {
		app->unfinished = true;
		if (grid->row_count > pane->names.of_row.count)
			grid_load(grid, pane->names.of_row.count);
		return false;
	}
	if (grid->row_count < sampled_count(pane))
		grid_load(grid, sampled_count(pane));
	return true;
}

static bool is_listed(const struct sample_pane *pane, const struct function *wanted)
{
	for (size_t i = 0; i < grid_match_count(&pane->grid); i++) {
		const struct sample_entry entry =
			sample_pane_entry(pane, pane->grid.shown.items[i]);
		struct function function;

		if (!entry.row)
			continue;
		row_function(entry.row, &function);
		if (function.id == wanted->id)
			return true;
	}
	return false;
}

/* A look-up builds every DSO's by-name tree, so it waits while typing still narrows the rows. */
static void look_up_filter(struct sample_pane *pane, struct app *app)
{
	struct grid *grid = &pane->grid;
	struct name_match matches[MATCH_LIMIT];

	if (text_equal(grid->filter, pane->looked_up))
		return;
	if (pane->unsampled.count) {
		pane->unsampled.count = 0;
		grid_load(grid, sampled_count(pane));
	}
	*pane->looked_up = '\0';
	grid_arrange(grid);
	if (!*grid->filter || (app->typing && grid->shown.count))
		return;
	memcpy(pane->looked_up, grid->filter, sizeof(pane->looked_up));

	const size_t count = session_find_name(app->session, &app->period.trend, grid->filter,
					       matches, COUNT_OF(matches));

	for (size_t i = 0; i < count; i++)
		if (scope_takes_dso(&app->scope, matches[i].function.dso) &&
		    !is_listed(pane, &matches[i].function))
			array_push(&pane->unsampled, matches[i]);
	if (pane->unsampled.count)
		grid_load(grid, sampled_count(pane) + pane->unsampled.count);
}

void sample_pane_copy_order(struct sample_pane *pane, const struct sample_pane *from)
{
	pane->grid.order = from->grid.order;
	pane->baseline_changes = from->baseline_changes;
}

/* A new baseline puts the largest changes first, and an order by change ends with it. */
static void follow_baseline(struct sample_pane *pane, const struct period *period)
{
	if (pane->baseline_changes == period->baseline_changes)
		return;

	const struct grid_column *sorted = grid_sort_column(&pane->grid);

	if (period_has_baseline(period) ||
	    (sorted && (sorted->role == ROLE_CHANGE || sorted->role == ROLE_BEFORE)))
		pane->grid.order = (struct grid_order){};
	pane->baseline_changes = period->baseline_changes;
}

void sample_pane_update(struct sample_pane *pane, struct app *app, const struct pane_kind *kind)
{
	const bool other_kind = kind->keys != pane->kind.keys;

	pane->app = app;
	pane->kind = *kind;
	pane->grid.rows = &sample_rows;
	pane->grid.limit = app->options->row_limit;
	if (other_kind) {
		pane->grid.pinned = false;
		*pane->grid.filter = '\0';
	}
	follow_baseline(pane, &app->period);
	if (other_kind || pane->version < app->reframed)
		trends_deinit(&pane->trends);
	if (app_changed_since(app, &pane->version) || other_kind)
		run_queries(pane, app);
	if (prepare_names(pane, app) && kind->shown.keys[0] == KEY_SYMBOL && !kind->relation)
		look_up_filter(pane, app);
	grid_arrange(&pane->grid);
}

static uint64_t id_at(const struct grid *grid, size_t position)
{
	return grid->rows->id(grid, grid->shown.items[position]);
}

static void follow_trends(struct sample_pane *pane, size_t first, size_t end)
{
	const struct grid *grid = &pane->grid;
	struct query query = pane->table.query;
	/* The heaviest row sets the scale, wherever the list is scrolled to. */
	const uint64_t heaviest = grid->rows->id(grid, 0);
	bool known = idmap_find(&pane->trends.places, heaviest);

	if (!query.event || query.relation)
		return;
	for (size_t i = first; known && i < end; i++)
		known = idmap_find(&pane->trends.places, id_at(grid, i));
	if (!known) {
		trends_deinit(&pane->trends);
		trends_add_row(&pane->trends, heaviest);
		for (size_t i = first - MIN(first, TREND_MARGIN);
		     i < MIN(end + TREND_MARGIN, grid->shown.count); i++)
			trends_add_row(&pane->trends, id_at(grid, i));
	}
	query.span = &pane->app->period.trend;
	trends_follow(&pane->trends, &query);
}

void sample_pane_draw(struct sample_pane *pane, struct app *app, struct rect area, bool focused)
{
	struct grid *grid = &pane->grid;
	const bool partial = grid->row_count < sampled_count(pane);
	/* An empty pane explains itself. */
	autofree char *remark = period_has_baseline(&app->period) && pane->table.rows.count
					? why_incomparable(&pane->table, &pane->before, false)
					: NULL;

	title_draw(&area, (struct title){ pane->kind.title, grid->filter,
					  partial ? "working" : remark, focused });

	const size_t end = grid_place(grid, area);

	if (grid->shown.count) {
		follow_trends(pane, grid->top, end);
		grid_draw(grid, area, focused);
	} else if (sampled_count(pane)) {
		explanation_draw(area, STYLE_FAINT,
				 partial ? "" : "Nothing matches. Esc clears the filter.");
	} else if (pane->kind.relation && app_has_stacks(app)) {
		explanation_draw(area, STYLE_FAINT, "None in this scope at this time.");
	} else {
		empty_draw(app, area, pane->kind.relation);
	}
}

bool sample_pane_pick(const struct sample_pane *pane, struct pick *pick)
{
	size_t row;

	if (!grid_selected(&pane->grid, &row))
		return false;

	const struct sample_entry entry = sample_pane_entry(pane, row);

	if (!entry.match)
		pick_row(pick, entry.row, pane->kind.keys);
	else if (!entry.match->variable)
		pick_function(pick, &entry.match->function);
	return !entry.match || !entry.match->variable;
}

char *sample_pane_label(const struct sample_pane *pane)
{
	size_t row;

	return grid_selected(&pane->grid, &row)
		       ? row_label(pane->app, sample_pane_entry(pane, row).row, pane->kind.keys)
		       : NULL;
}
