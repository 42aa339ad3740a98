#include "tui/screen/actions.h"

#include "tui/screen/panes/sort_keys.h"
#include "tui/screen/terminal/terminal.h"
#include "tui/screen/views/views.h"

#include <limits.h>
#include <wchar.h>

static bool require_selection(struct app *app, struct selected_row *selected)
{
	if (app_get_selected(app, selected))
		return true;
	app_message(app, app_view(app)->type->get_selected
				 ? "This key works on a row with samples, and none is selected"
				 : "This key works on a row of samples: Esc goes back");
	return false;
}

/* The row lasts as long as the table. If there is none, it tells the user. */
static const struct row *hottest_in_selection(struct app *app, const struct selected_row *selected,
					      enum key key, struct table *table)
{
	struct query query = profile_query(&app->profile, KEY_BIT(key));

	query.scope = &selected->scope;
	table_renew(table, &query);
	if (!table->rows.count)
		app_message(app, "This row has no samples of its own");
	return table->rows.count ? table->rows.items : NULL;
}

/* For a row that is not one function, its hottest serves. */
static bool require_function(struct app *app, struct selected_row *selected)
{
	const enum key key = app->profile.by_function ? KEY_FUNCTION : KEY_SYMBOL;
	CLEANUP(table_deinit) struct table table = {};

	if (!require_selection(app, selected))
		return false;

	const struct row *row =
		selected->has_function ? NULL : hottest_in_selection(app, selected, key, &table);

	if (row)
		keys_narrow(selected, row, KEY_BIT(key));
	return selected->has_function;
}

static void annotate(struct app *app, UNUSED int unused)
{
	struct selected_row selected;

	if (!app_close(app, &annotation_type) && !app_close(app, &source_type) &&
	    require_function(app, &selected))
		annotation_open(app, &selected.function);
}

static void show_callers(struct app *app, UNUSED int unused)
{
	struct selected_row selected;

	if (!app_close(app, &callers_type) && require_function(app, &selected))
		callers_open(app, &selected);
}

static void narrow(struct app *app, int key)
{
	CLEANUP(table_deinit) struct table table = {};
	struct selected_row selected, narrowed = { .scope = app->profile.scope };
	autofree char *label = NULL;

	if (!require_selection(app, &selected))
		return;
	if (key == KEY_DSO && selected.dso && !selected.scope.caller) {
		scope_narrow_to_dso(&narrowed.scope, selected.dso);
		label = mem_strdup(dso_label(&app->profile.labels, selected.dso));
	} else {
		const struct row *row = hottest_in_selection(app, &selected, key, &table);

		if (!row)
			return;
		keys_narrow(&narrowed, row, KEY_BIT(key));
		label = keys_label(&app->profile, row, KEY_BIT(key));
	}
	if (profile_is_narrowed_by(&app->profile, &narrowed.scope))
		overview_open(app, TAKE(label), &narrowed.scope);
	else
		app_message(app, "Already narrowed to %s: Esc goes back", label);
}

static void fetch_debuginfo(struct app *app, UNUSED int unused)
{
	struct selected_row selected;

	if (session_source(app->profile.session)->stored) {
		app_message(app, "A .ptop stream has only the names that it was written with");
		return;
	}
	if (!require_selection(app, &selected) ||
	    (!selected.dso && !require_function(app, &selected)))
		return;
	if (selected.dso->kind == DSO_FILE)
		session_download(app->profile.session, selected.dso);
	else
		app_message(app, "%s is no file, so debuginfod has nothing for it",
			    selected.dso->name);
}

static void move(struct app *app, int motion)
{
	struct view *view = app_view(app);

	if ((motion == MOVE_LEFT || motion == MOVE_RIGHT) && !view->moves_sideways)
		app_message(app, "Left and right work in a heat map and in the flame graph (F)");
	else if (view->type->move)
		view->type->move(view, motion);
	else
		grid_move(view->grid, motion);
}

static void toggle_off_cpu(struct app *app, UNUSED int unused)
{
	if (app->profile.mode == &off_cpu_mode) {
		app_show_on_cpu(app);
		if (app_view(app)->type->needs_stacks)
			app_require_stacks(app);
		return;
	}
	app_show_waits(app);
}

static void toggle_stacks(struct app *app, UNUSED int unused)
{
	if (!app_require_live(app))
		return;

	const bool started = control_toggle_stacks(&app->control);

	app_show_on_cpu(app);
	app_message(app,
		    started ? "Gathering call stacks" : "No longer gathering call stacks or waits");
}

static void step_rate(struct app *app, int step)
{
	if (!app_require_live(app))
		return;
	if (!control_step_rate(&app->control, app->profile.event, step))
		app_message(app, "What is shown is not being sampled, so it has no rate");
	else if (app->profile.period.state != PERIOD_LATEST)
		app_message(app, "The new rate applies from now on: f returns to the present");
}

static void go_back(struct app *app, UNUSED int unused)
{
	char *filter = view_filter(app_view(app));

	if (filter && *filter)
		*filter = '\0';
	else if (app->views.count > 1)
		app_pop(app);
	else if (app->profile.mode == &off_cpu_mode)
		toggle_off_cpu(app, 0);
}

static void sort(struct app *app, int step)
{
	struct grid *grid = app_view(app)->grid;

	if (!grid || !grid_sort_column(grid))
		app_message(app, "Sorting works in %s and %s", overview_type.name,
			    callers_type.name);
	else if (step)
		grid_sort_step(grid, step);
	else
		grid_reverse(grid);
}

static void find(struct app *app, UNUSED int unused)
{
	char *filter = view_filter(app_view(app));

	if (filter)
		*filter = '\0';
	else
		app_message(app, "/ works in lists and in the flame graph: Esc goes back");
	app->input.typing = filter;
}

static void toggle_hidden(struct app *app, int kernel)
{
	bool *hidden = kernel ? &app->profile.scope.hide_kernel : &app->profile.scope.hide_user;

	*hidden = !*hidden;
	profile_invalidate(&app->profile);
}

static void toggle_idle(struct app *app, UNUSED int unused)
{
	if (!event_is_of_waits(app->profile.event)) {
		app_message(app, "I works in the waits: o shows them");
		return;
	}
	app->profile.shows_idle = !app->profile.shows_idle;
	profile_invalidate(&app->profile);
	app_message(app, "Threads that did not wake are %s",
		    app->profile.shows_idle ? "shown" : "hidden");
}

static void next_event(struct app *app, UNUSED int unused)
{
	const struct sampled_event *event = profile_next_event(&app->profile);

	if (event && event != app->profile.event)
		app_show_event(app, event->name);
	else
		app_message(app, "No other event is sampled: e chooses one");
}

static void redraw(UNUSED struct app *app, UNUSED int unused)
{
	terminal_reset();
}

static void quit(struct app *app, UNUSED int unused)
{
	app->quit = true;
}

static const struct action looking[] = {
	{ { { 'x', 0 } }, findings_open, "findings: why it is slow", "why" },
	{ { { 'a', 0 } }, annotate, "annotate: source, code", "annotate" },
	{ { { 'c', 0 } }, show_callers, "callers and callees", "callers" },
	{ { { 'F', 0 } }, flame_open, "flame graph", "flame" },
	{ { { 'o', 0 } }, toggle_off_cpu, "off-CPU time: waits", "waits" },
	{ { { 'P', 0 } }, save_report, "save the scope's rows", "save" },
	{ { { '!', 0 } }, notices_open, "notices", NULL },
	{ { { '?', 0 }, { 'h', 0 }, { INPUT_F1, 0 } }, help_open, "help", "help" },
	{ { { 'q', 0 }, { INPUT_F10, 0 } }, quit, "quit", "quit" },
	{},
};

static const struct action moving[] = {
	{ { { INPUT_ESCAPE, 0 }, { INPUT_BACKSPACE, 0 } }, go_back, "one step back", "back" },
	{ { { INPUT_UP, MOVE_UP },
	    { INPUT_DOWN, MOVE_DOWN },
	    { 'k', MOVE_UP },
	    { 'j', MOVE_DOWN } },
	  move,
	  "move; so does a click",
	  NULL },
	{ { { INPUT_LEFT, MOVE_LEFT }, { INPUT_RIGHT, MOVE_RIGHT } },
	  move,
	  "move in a map or graph",
	  NULL },
	{ { { INPUT_PAGE_UP, MOVE_PAGE_UP }, { INPUT_PAGE_DOWN, MOVE_PAGE_DOWN } },
	  move,
	  "move by a page",
	  NULL },
	{ { { INPUT_HOME, MOVE_FIRST }, { INPUT_END, MOVE_LAST } }, move, "first, last", NULL },
	{ { { INPUT_CONTROL('L'), 0 } }, redraw, "redraw", NULL },
	{},
};

static const struct action narrowing[] = {
	{ { { '/', 0 } }, find, "filter, or find a name", "find" },
	{ { { 's', 1 }, { '>', 1 }, { '<', -1 } }, sort, "sort by another column", "sort" },
	{ { { 'r', 0 } }, sort, "reverse the order", NULL },
	{ { { 'd', KEY_DSO } }, narrow, "only the row's DSO", NULL },
	{ { { 't', KEY_TID } }, narrow, "only its hottest thread", NULL },
	{ { { 'S', KEY_SOCKET } }, narrow, "only its hottest socket", NULL },
	{ { { 'K', true }, { 'U', false } }, toggle_hidden, "hide kernel, user code", NULL },
	{ { { 'I', 0 } }, toggle_idle, "show, hide idle threads", NULL },
	{},
};

static const struct action measuring[] = {
	{ { { 'e', 0 } }, chooser_open, "choose events, metrics", "events" },
	{ { { 'E', 0 } }, next_event, "show the next event", NULL },
	{ { { '+', 1 }, { '-', -1 } }, step_rate, "raise, lower the rate", "rate" },
	{ { { 'g', 0 } }, toggle_stacks, "start, stop call stacks", NULL },
	{ { { 'D', 0 } }, fetch_debuginfo, "ask debuginfod for names", NULL },
	{},
};

const struct action_group general_actions[] = {
	{ "Looking closer", looking },		{ "Moving", moving },
	{ "Sorting and narrowing", narrowing }, { "Time", time_actions },
	{ "What is measured", measuring },	{},
};

const struct view_type *const views_with_keys[] = {
	&overview_type,	  &findings_type, &callers_type, &flame_type,
	&annotation_type, &chooser_type,  NULL,
};

static const struct action *find_in(const struct action *actions, int key, int *argument)
{
	for (const struct action *action = actions; action && action->run; action++)
		for (size_t i = 0; i < COUNT_OF(action->bindings); i++)
			if (action->bindings[i].key == key) {
				*argument = action->bindings[i].argument;
				return action;
			}
	return NULL;
}

const struct action *action_find(const struct view_type *type, int key, int *argument)
{
	const struct action *action = find_in(type->actions, key, argument);

	for (const struct action_group *group = general_actions; !action && group->title; group++)
		action = find_in(group->actions, key, argument);
	return action;
}

static void erase_character(char *text)
{
	size_t length = strlen(text);

	while (length && (text[--length] & 0xc0) == 0x80)
		;
	text[length] = '\0';
}

/* False for a key that is not for the text, which has FILTER_SIZE. */
static bool edit_text(char *text, bool *typing, int key)
{
	const size_t length = strlen(text);

	if (key == INPUT_ENTER || (key == INPUT_BACKSPACE && !length)) {
		*typing = false;
	} else if (key == INPUT_ESCAPE || key == INPUT_CONTROL('U')) {
		*text = '\0';
		*typing = key != INPUT_ESCAPE;
	} else if (key == INPUT_BACKSPACE) {
		erase_character(text);
	} else if (key >= ' ' && key < INPUT_FIRST_SPECIAL) {
		if (length + MB_LEN_MAX < FILTER_SIZE)
			text[length + MAX(wctomb(text + length, key), 0)] = '\0';
	} else {
		*typing = key >= INPUT_UP && key <= INPUT_END;
		return false;
	}
	return true;
}

/* Whether it chose a row. */
static bool click(struct app *app, struct input_event input)
{
	struct view *view = app_view(app);

	if (timeline_click(&app->timeline, &app->profile, input.y, input.x))
		return false;
	if (view->type->click)
		return view->type->click(view, app, input.y, input.x);
	return view->grid && grid_click(view->grid, input.y, input.x);
}

static void explain_unbound_key(struct app *app, int key)
{
	autofree char *places = NULL;
	int argument;

	for (const struct view_type *const *type = views_with_keys; *type; type++) {
		if (!find_in((*type)->actions, key, &argument))
			continue;

		autofree char *earlier = TAKE(places);

		places = mem_printf("%s%s%s", earlier ?: "", earlier ? ", " : "", (*type)->name);
	}
	if (places)
		app_message(app, "%s works in %s", input_label(key).text, places);
	else if (key > ' ' && key <= '~')
		app_message(app, "%c does nothing: ? lists the keys", key);
}

void actions_handle(struct app *app, struct input_event input)
{
	int argument = 0;

	free(TAKE(app->input.message));
	if (app->input.typing_time &&
	    edit_text(app->input.time, &app->input.typing_time, input.key)) {
		if (input.key == INPUT_ENTER)
			go_to_typed_time(app);
		return;
	}
	if (app->input.typing &&
	    edit_text(view_filter(app_view(app)), &app->input.typing, input.key))
		return;

	const struct action *action = find_in(TAKE(app->input.follow_up), input.key, &argument);

	if (input.key == INPUT_CLICK || input.key == INPUT_DOUBLE_CLICK) {
		if (!click(app, input) || input.key == INPUT_CLICK)
			return;
		input.key = INPUT_ENTER;
	}
	action = action ?: action_find(app_view(app)->type, input.key, &argument);
	if (action)
		action->run(app, argument);
	else
		explain_unbound_key(app, input.key);
}
