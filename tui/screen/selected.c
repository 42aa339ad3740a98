#include "tui/screen/selected.h"

#include "tui/screen/views/views.h"

static bool pick_or_explain(struct app *app, struct pick *pick)
{
	if (app_pick(app, pick))
		return true;
	app_say(app, app_view(app)->type->pick
			     ? "This key works on a row with samples, and none is selected"
			     : "This key works on a row of samples: Esc goes back");
	return false;
}

/* The row lasts as long as the table. If there is none, it tells the user. */
static const struct row *hottest_within(struct app *app, const struct pick *pick, enum key key,
					struct table *table)
{
	struct query query = app_query(app, KEY_BIT(key));

	query.scope = &pick->scope;
	table_renew(table, &query);
	if (!table->rows.count)
		app_say(app, "This row has no samples of its own");
	return table->rows.count ? table->rows.items : NULL;
}

static bool pick_a_function(struct app *app, struct pick *pick)
{
	CLEANUP(table_deinit) struct table table = {};

	if (!pick_or_explain(app, pick))
		return false;

	const struct row *row =
		pick->has_function ? NULL : hottest_within(app, pick, KEY_SYMBOL, &table);

	if (row)
		pick_row(pick, row, KEY_BIT(KEY_SYMBOL));
	return pick->has_function;
}

void selected_annotate(struct app *app, UNUSED int unused)
{
	struct pick pick;

	if (!app_close(app, &annotation_type) && pick_a_function(app, &pick))
		annotation_open(app, &pick.function);
}

void selected_callers(struct app *app, UNUSED int unused)
{
	struct pick pick;

	if (!app_close(app, &callers_type) && pick_a_function(app, &pick))
		callers_open(app, &pick.function);
}

void selected_narrow(struct app *app, int key)
{
	CLEANUP(table_deinit) struct table table = {};
	struct pick pick, narrowed = { .scope = app->scope };
	autofree char *label = NULL;

	if (!pick_or_explain(app, &pick))
		return;
	if (key == KEY_DSO && pick.dso) {
		scope_narrow_to_dso(&narrowed.scope, pick.dso);
		label = mem_strdup(dso_label(&app->labels, pick.dso));
	} else {
		const struct row *row = hottest_within(app, &pick, key, &table);

		if (!row)
			return;
		pick_row(&narrowed, row, KEY_BIT(key));
		label = row_label(app, row, KEY_BIT(key));
	}
	if (app_is_narrowed_by(app, &narrowed.scope))
		overview_open(app, TAKE(label), &narrowed.scope);
	else
		app_say(app, "Already narrowed to %s: Esc goes back", label);
}

void selected_fetch(struct app *app, UNUSED int unused)
{
	struct pick pick;

	if (!pick_or_explain(app, &pick) || (!pick.dso && !pick_a_function(app, &pick)))
		return;
	if (pick.dso->kind == DSO_FILE)
		session_fetch(app->session, pick.dso);
	else
		app_say(app, "%s is no file, so debuginfod has nothing for it", pick.dso->name);
}
