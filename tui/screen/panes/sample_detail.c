/* The detail line for a row of samples. */
#include "tui/screen/panes/sample_parts.h"

#include <inttypes.h>

/* Which process runs the row the most. That takes a query, so it is kept. */
static const char *whereabouts(struct sample_pane *pane, const struct sample_entry *entry)
{
	if (pane->whereabouts && pane->whereabouts_id == entry->row->id)
		return pane->whereabouts;

	struct pick pick = { .scope = pane->app->scope };
	struct query query = app_query(pane->app, KEY_BIT(KEY_PID));
	CLEANUP(table_deinit) struct table table = {};

	pick_row(&pick, entry->row, pane->kind.keys);
	query.span = entry->table->query.span;
	query.scope = &pick.scope;
	table_renew(&table, &query);
	free(pane->whereabouts);
	pane->whereabouts_id = entry->row->id;
	if (!table.rows.count)
		return pane->whereabouts = mem_strdup("");

	autofree char *process = row_label(pane->app, table.rows.items, query.keys);
	autofree char *others = mem_printf(" and %zu more", table.rows.count - 1);

	return pane->whereabouts = mem_printf("in %s (%.0f%%)%s", process,
					      table_share(&table, table.rows.items->self.weight),
					      table.rows.count > 1 ? others : "");
}

static char *dso_facts(const struct dso *dso)
{
	const __auto_type symbols = dso_symbol_info(dso);
	const struct build_id *id = dso_build_id(dso);
	autofree char *hex = id ? build_id_text(id) : NULL;

	if (!symbols)
		return mem_strdup("its symbols are loading");
	if (symbols->advice)
		return mem_strdup(symbols->advice);
	return mem_printf("symbols from %s%s%s", symbols->path ?: symbols->origin,
			  hex ? "  build id " : "", hex ?: "");
}

static char *thread_facts(const struct thread *thread, unsigned keys)
{
	autofree char *process =
		keys & KEY_BIT(KEY_TID)
			? mem_printf("in %s %d  ", thread->process_comm, thread->pid)
			: NULL;
	autofree char *user = thread->uid == NO_ID ? NULL : mem_printf("uid %d  ", thread->uid);

	return mem_printf("%s%s%s%s", process ?: "", user ?: "", thread->cgroup ? "cgroup " : "",
			  thread->cgroup ?: "");
}

static void describe_match(const struct sample_pane *pane, const struct name_match *match,
			   struct description *description)
{
	const struct function *function = &match->function;

	description->name = function_text(function, pane->app->options->demangle);
	description->path = mem_strdup(function->dso->path ?: function->dso->name);
	description->facts = mem_printf("%s at %#" PRIx64 ", %" PRIu64 " bytes",
					match->variable ? "variable" : "function", function->start,
					function->end - function->start);
}

void sample_pane_describe(struct sample_pane *pane, struct description *description)
{
	const unsigned keys = pane->kind.keys;
	const enum key first = pane->kind.shown.keys[0];
	size_t index;

	if (!grid_selected(&pane->grid, &index))
		return;

	const struct sample_entry entry = sample_pane_entry(pane, index);
	const struct row *row = entry.row;

	if (!row) {
		describe_match(pane, entry.match, description);
		return;
	}

	const struct dso *dso = row_dso(row);

	if (keys & (KEY_BIT(KEY_SYMBOL) | KEY_BIT(KEY_SRCLINE))) {
		const bool by_line = first == KEY_SRCLINE || !(keys & KEY_BIT(KEY_SYMBOL));

		description->name = row_text(row, by_line ? KEY_SRCLINE : KEY_SYMBOL,
					     pane->app->options->demangle);
		description->path = mem_strdup(dso->path ?: dso->name);
		description->facts = mem_strdup(whereabouts(pane, &entry));
	} else if (keys & (KEY_BIT(KEY_PID) | KEY_BIT(KEY_TID)) &&
		   (first == KEY_COMM || first == KEY_PID || first == KEY_TID)) {
		description->name = row_label(pane->app, row, keys);
		description->facts = thread_facts(row_thread(row), keys);
	} else if (first == KEY_DSO) {
		description->name = mem_strdup(dso->path ?: dso->name);
		description->facts = dso_facts(dso);
	} else {
		description->name = row_text(row, first, pane->app->options->demangle);
		if (first == KEY_CGROUP || first == KEY_REASON)
			description->facts = mem_strdup(whereabouts(pane, &entry));
		else if (!description->name &&
			 (first == KEY_SYMBOL_DADDR || first == KEY_DCACHELINE))
			description->name =
				mem_strdup("samples that were taken with no data address");
	}
}
