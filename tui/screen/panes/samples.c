#include "tui/screen/panes/samples.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "tui/screen/panes/processes.h"
#include "tui/screen/panes/signal_cells.h"
#include "tui/screen/panes/sort_keys.h"

#include <inttypes.h>

#define TIME_SLICE (12 * MILLISECOND)

enum {
	ROWS_PER_CLOCK_READ = 256,
	MATCH_LIMIT = 32,
	TREND_MARGIN = 200, /* rows out of sight, so that scrolling seldom needs more */
};

static void name_cache_deinit(struct name_cache *cache)
{
	array_each(entry, &cache->by_id.entries)
		free(entry->pointer);
	idmap_deinit(&cache->by_id);
	array_free(&cache->of_row);
}

/* For a new table, most of whose rows the last one had too. */
static void name_cache_restart(struct name_cache *cache, const struct table *table)
{
	cache->of_row.count = 0;
	if (cache->by_id.entries.count > 2 * table->rows.count)
		name_cache_deinit(cache);
}

/* Runs for one time slice: demangling a large table at once would hold up the keys. */
static void name_cache_advance(struct name_cache *cache, const struct table *table, bool demangle)
{
	const uint64_t deadline = clock_now() + TIME_SLICE;

	for (size_t made = 0; cache->of_row.count < table->rows.count;) {
		const struct row *row = &table->rows.items[cache->of_row.count];
		struct idmap_entry *entry = idmap_put(&cache->by_id, row->id);
		const bool known = entry->pointer;

		entry->pointer =
			entry->pointer
				?: row_text(row, keys_function_key(table->query.keys), demangle);
		if (!known && text_equal(entry->pointer, LOADING_TEXT))
			free(TAKE(entry->pointer));
		array_push(&cache->of_row, entry->pointer ?: LOADING_TEXT);
		if (!known && ++made % ROWS_PER_CLOCK_READ == 0 && clock_now() > deadline)
			return;
	}
}

static void forget_results(struct sample_pane *pane)
{
	comparison_deinit(&pane->comparison);
	pane->comparison = (struct comparison){};
	table_deinit(&pane->inlined);
	array_free(&pane->unsampled);
	array_free(&pane->quiet);
	for (size_t i = 0; i < COUNT_OF(pane->sums); i++) {
		idmap_deinit(&pane->sums[i].counts);
		idmap_deinit(&pane->sums[i].named);
	}
	*pane->looked_up = '\0';
	free(TAKE(pane->top_process));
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

static void run_queries(struct sample_pane *pane)
{
	struct profile *profile = pane->profile;
	struct query query = profile_query(profile, pane->spec.keys);
	const bool by_symbol = query.keys & FUNCTION_KEYS;

	forget_results(pane);
	query.signals = lists_processes(pane) || query.keys == KEY_BIT(KEY_CGROUP);
	if (lists_processes(pane) && !query.scope->short_lived)
		query.keys = KEY_BIT(KEY_PROCESS);
	query.usual_waker =
		pane_lists_waits(&pane->spec) && !(query.keys & KEY_BIT(KEY_WAKER_CALLER));
	query.hottest = !by_symbol && !pane_lists_waits(&pane->spec);
	pane->idle_threads = pane_lists_waits(&pane->spec) ? profile_count_idle(profile) : 0;
	query.relation = pane->spec.relation;
	query.relative = pane->relative;
	query.children = by_symbol && !query.relation && profile_has_children(profile);
	profile_prepare(profile, &query);
	profile_renew_table(profile, &pane->table, &query);
	if (query.event && period_has_baseline(&profile->period)) {
		query.span = &profile->baseline;
		profile_prepare(profile, &query);
		table_renew(&pane->before, &query);
		comparison_init(&pane->comparison, &pane->table, &pane->before);
	}
	query.span = &profile->period.trend;
	query.children = false;
	if (!query.relation)
		profile_prepare(profile, &query);
	name_cache_restart(&pane->names, &pane->table);
	if (lists_processes(pane))
		processes_renew(pane);
	sample_pane_choose_columns(pane);
	grid_load(&pane->grid, sampled_count(pane));
}

/* Returns whether all names are ready. Until then, the grid has only the heaviest rows. */
static bool prepare_names(struct sample_pane *pane, bool *work_pending)
{
	struct grid *grid = &pane->grid;
	const size_t count = pane->table.rows.count;
	const bool needed = pane->spec.keys & FUNCTION_KEYS &&
			    (*grid->filter || grid_sort_column(grid)->data == name_column(pane));

	if (!needed)
		name_cache_deinit(&pane->names);
	else if (!*work_pending)
		name_cache_advance(&pane->names, &pane->table, pane->profile->options->demangle);
	if (needed && pane->names.of_row.count < count) {
		*work_pending = true;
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
		if (function.id == wanted->id ||
		    (entry.row->frame.frame &&
		     function_match_id(&function) == function_match_id(wanted)))
			return true;
	}
	return false;
}

/* Symbols are compiled functions, but a search should find what a flame graph shows. */
static void find_inlined(struct sample_pane *pane)
{
	struct profile *profile = pane->profile;
	struct query query = pane->table.query;
	size_t count = 0;

	if (query_sees_inlined(&query) || !query.children ||
	    session_stack_key(profile->session) != KEY_FUNCTION)
		return;
	query.keys ^= FUNCTION_KEYS;
	profile_prepare(profile, &query);
	table_renew(&pane->inlined, &query);
	array_each(row, &pane->inlined.rows)
		if (row->copies == COPY_INLINED)
			pane->inlined.rows.items[count++] = *row;
	pane->inlined.rows.count = count;
}

/* A look-up builds every DSO's by-name tree, so it waits while typing still narrows the rows. */
static void look_up_filter(struct sample_pane *pane, bool typing)
{
	const struct profile *profile = pane->profile;
	struct grid *grid = &pane->grid;
	struct name_match matches[MATCH_LIMIT];

	if (text_equal(grid->filter, pane->looked_up))
		return;
	pane->unsampled.count = 0;
	if (!*grid->filter)
		table_deinit(&pane->inlined);
	else if (!pane->inlined.groups)
		find_inlined(pane);
	if (grid->row_count != listed_count(pane))
		grid_load(grid, listed_count(pane));
	*pane->looked_up = '\0';
	grid_arrange(grid);
	if (!*grid->filter || (typing && grid->shown.count))
		return;
	memcpy(pane->looked_up, grid->filter, sizeof(pane->looked_up));

	const size_t count = session_find_name(profile->session, &profile->period.trend,
					       grid->filter, matches, COUNT_OF(matches));

	for (size_t i = 0; i < count; i++)
		if (scope_takes_dso(&profile->scope, matches[i].function.dso) &&
		    !is_listed(pane, &matches[i].function))
			array_push(&pane->unsampled, matches[i]);
	if (pane->unsampled.count)
		grid_load(grid, listed_count(pane));
}

/* A process with no sample may still be the largest, or the one that is looked for. */
static void list_quiet(struct sample_pane *pane)
{
	struct grid *grid = &pane->grid;
	const bool wanted = *grid->filter || grid_sort_column(grid)->type == COLUMN_SIGNAL;
	const size_t count = sampled_count(pane) + (wanted ? pane->quiet.count : 0);

	if (grid->row_count != count)
		grid_load(grid, count);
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
	    (sorted && (sorted->type == COLUMN_CHANGE || sorted->type == COLUMN_BEFORE)))
		pane->grid.order = (struct grid_order){};
	pane->baseline_changes = period->baseline_changes;
}

void sample_pane_update(struct sample_pane *pane, struct profile *profile,
			const struct pane_spec *spec, bool typing, bool *work_pending)
{
	const bool other_spec = spec->keys != pane->spec.keys;
	const bool toggled = (spec->keys ^ pane->spec.keys) == FUNCTION_KEYS;

	pane->profile = profile;
	pane->spec = *spec;
	pane->grid.limit = profile->options->row_limit;
	pane->grid.pinned &= !other_spec;
	if (other_spec && !toggled)
		*pane->grid.filter = '\0';
	if (other_spec)
		name_cache_deinit(&pane->names);
	follow_baseline(pane, &profile->period);
	if (other_spec || pane->generation < profile->scope_generation)
		trends_deinit(&pane->trends);
	if (profile_changed_since(profile, &pane->generation) || other_spec)
		run_queries(pane);
	if (prepare_names(pane, work_pending) &&
	    spec->shown.keys[0] == keys_function_key(spec->keys) && !spec->relation)
		look_up_filter(pane, typing);
	if (lists_processes(pane))
		list_quiet(pane);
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
	bool known = idmap_find(&pane->trends.indices, heaviest);

	if (!query.event || query.relation)
		return;
	for (size_t i = first; known && i < end; i++)
		known = idmap_find(&pane->trends.indices, id_at(grid, i));
	if (!known) {
		trends_deinit(&pane->trends);
		trends_add_row(&pane->trends, heaviest);
		for (size_t i = first - MIN(first, TREND_MARGIN);
		     i < MIN(end + TREND_MARGIN, grid->shown.count); i++)
			trends_add_row(&pane->trends, id_at(grid, i));
	}
	query.span = &pane->profile->period.trend;
	trends_follow(&pane->trends, &query);
}

/* Takes the line after the rows, or the last. */
static void draw_idle_threads(const struct sample_pane *pane, struct rect *area)
{
	const size_t count = pane->idle_threads, rows = pane->grid.shown.count;

	if (!count || area->height < 3)
		return;

	const int line = (int)MIN(rows + 1 + !!pane->grid.over_limit, (size_t)area->height - 1);
	struct pen pen = pen_at(rect_inset(*area), line);

	pen_printf(&pen, STYLE_FAINT, "%zu thread%s did not wake: I shows %s", count,
		   count == 1 ? "" : "s", count == 1 ? "it" : "them");
	area->height = line;
}

void sample_pane_draw(struct sample_pane *pane, struct rect area, bool focused)
{
	struct profile *profile = pane->profile;
	struct grid *grid = &pane->grid;
	const bool partial = grid->row_count < sampled_count(pane);
	const bool lacks_inlined = (pane->spec.keys & FUNCTION_KEYS) == KEY_BIT(KEY_SYMBOL) &&
				   !pane->spec.relation && !pane->inlined.groups;
	/* An empty pane explains itself. */
	autofree char *remark = period_has_baseline(&profile->period) && pane->table.rows.count
					? why_incomparable(&pane->table, &pane->before, false)
					: NULL;
	struct rect title = rect_take_top(&area, 1);

	draw_idle_threads(pane, &area);

	const size_t end = grid_place(grid, area);

	title_draw(&title,
		   (struct title){ pane->spec.title, grid->filter, partial ? "working" : remark,
				   .focused = focused, .hidden = grid->hidden });
	if (grid->shown.count) {
		follow_trends(pane, grid->top, end);
		signal_columns_fit(grid, area.width);
		grid_draw(grid, area, focused);
	} else if (sampled_count(pane)) {
		explanation_draw(
			area, STYLE_FAINT,
			partial ? ""
			: lacks_inlined
				? "Nothing matches. Esc clears the filter, and i lists inlined functions too."
				: "Nothing matches. Esc clears the filter.");
	} else if (pane->spec.relation && profile_has_stacks(profile)) {
		explanation_draw(area, STYLE_FAINT, "None in this scope at this time.");
	} else if (!pane->idle_threads) {
		pane_draw_empty(profile, area, pane->spec.relation);
	}
}

bool sample_pane_get_selected(const struct sample_pane *pane, struct selected_row *selected)
{
	size_t row;

	if (!grid_selected(&pane->grid, &row))
		return false;

	const struct sample_entry entry = sample_pane_entry(pane, row);

	if (lists_processes(pane)) {
		const struct listed_process process = process_of(pane, &entry);

		process_narrow(&process, &selected->scope);
	} else if (!entry.match)
		keys_narrow(selected, entry.row, pane->spec.keys);
	else if (!entry.match->variable)
		selected_set_function(selected, &entry.match->function);
	return !entry.match || !entry.match->variable;
}

char *sample_pane_label(const struct sample_pane *pane)
{
	size_t row;

	if (!grid_selected(&pane->grid, &row))
		return NULL;

	const struct sample_entry entry = sample_pane_entry(pane, row);

	if (!lists_processes(pane))
		return keys_label(pane->profile, entry.row, pane->spec.keys);

	const struct listed_process process = process_of(pane, &entry);

	return process_crumb(&process);
}

/* Which process runs the row the most. That takes a query, so it is kept. */
static const char *top_process(struct sample_pane *pane, const struct sample_entry *entry)
{
	if (pane->top_process && pane->top_process_row == entry->row->id)
		return pane->top_process;

	struct selected_row selected = { .scope = pane->profile->scope };
	struct query query = profile_query(pane->profile, KEY_BIT(KEY_PID));
	CLEANUP(table_deinit) struct table table = {};

	keys_narrow(&selected, entry->row, pane->spec.keys);
	query.span = entry->table->query.span;
	query.scope = &selected.scope;
	table_renew(&table, &query);
	free(pane->top_process);
	pane->top_process_row = entry->row->id;
	if (!table.rows.count)
		return pane->top_process = mem_strdup("");
	if (!table.total.samples)
		return pane->top_process = mem_strdup("was counted, and got no sample");

	autofree char *process = keys_label(pane->profile, table.rows.items, query.keys);
	autofree char *others = mem_printf(" and %zu more", table.rows.count - 1);

	return pane->top_process = mem_printf("in %s (%.0f%%)%s", process,
					      table_share(&table, table.rows.items->self.weight),
					      table.rows.count > 1 ? others : "");
}

static void describe_match(const struct sample_pane *pane, const struct name_match *match,
			   struct description *description)
{
	const struct function *function = &match->function;

	description->name = function_text(function, pane->profile->options->demangle);
	description->path = function_place(function);
	description->dotted = function_is_in_package(function);
	if (description->dotted)
		return;
	description->details = mem_printf("%s at %#" PRIx64 ", %" PRIu64 " bytes",
					  match->variable ? "variable" : "function",
					  function->start, function->end - function->start);
}

void sample_pane_describe(struct sample_pane *pane, struct description *description)
{
	size_t row;

	if (!grid_selected(&pane->grid, &row))
		return;

	const struct sample_entry entry = sample_pane_entry(pane, row);

	if (lists_processes(pane)) {
		const struct listed_process process = process_of(pane, &entry);

		process_describe_row(&process, description);
	} else if (entry.match)
		describe_match(pane, entry.match, description);
	else if (keys_describe(pane->profile, &pane->spec, entry.row, description))
		description->details = mem_strdup(top_process(pane, &entry));
}
