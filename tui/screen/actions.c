/* The actions that work in every view. */
#include "tui/screen/actions.h"

#include "tui/screen/gathering.h"
#include "tui/screen/saving.h"
#include "tui/screen/selected.h"
#include "tui/screen/terminal/terminal.h"
#include "tui/screen/views/views.h"

static void move(struct app *app, int motion)
{
	struct view *view = app_view(app);

	if ((motion == MOVE_LEFT || motion == MOVE_RIGHT) && !view->moves_sideways)
		app_say(app, "Left and right work in a heat map and in the flame graph (F)");
	else if (view->type->move)
		view->type->move(view, motion);
	else
		grid_move(app_grid(app), motion);
}

static void toggle_waiting(struct app *app, UNUSED int unused)
{
	if (app->waiting) {
		app_leave_waits(app);
		if (app_view(app)->type->needs_stacks)
			gather_stacks(app);
		return;
	}
	app->waiting = true;
	gather_waits(app);
	app_invalidate(app);
}

static void go_back(struct app *app, UNUSED int unused)
{
	char *filter = app_filter(app);

	if (filter && *filter)
		*filter = '\0';
	else if (app->trail.count > 1)
		app_pop(app);
	else if (app->waiting)
		toggle_waiting(app, 0);
}

static void sort(struct app *app, int step)
{
	struct grid *grid = app_grid(app);

	if (!grid || !grid_sort_column(grid))
		app_say(app, "Sorting works in %s and %s", overview_type.place, callers_type.place);
	else if (step)
		grid_sort_step(grid, step);
	else
		grid_reverse(grid);
}

static void find(struct app *app, UNUSED int unused)
{
	char *filter = app_filter(app);

	if (filter)
		*filter = '\0';
	else
		app_say(app, "/ works in lists and in the flame graph: Esc goes back");
	app->typing = filter;
}

static void toggle_hidden(struct app *app, int kernel)
{
	bool *hidden = kernel ? &app->hide_kernel : &app->hide_user;

	*hidden = !*hidden;
	app_invalidate(app);
}

static void next_event(struct app *app, UNUSED int unused)
{
	const struct sampled_event *event = app_next_event(app);

	if (event && event != app->event)
		app_show_event(app, event->name);
	else
		app_say(app, "No other event is sampled: e chooses one");
}

static void freeze(struct app *app, UNUSED int unused)
{
	period_toggle_freeze(&app->period);
	app_refresh(app);
}

static void zero(struct app *app, UNUSED int unused)
{
	if (!gathering_can_change(app))
		return;
	period_zero(&app->period, session_fence_history(app->session));
	app_refresh(app);
}

static void next_window(struct app *app, UNUSED int unused)
{
	period_next_window(&app->period);
	app_refresh(app);
}

static void step_in_time(struct app *app, int steps)
{
	period_step(&app->period, steps);
	app_refresh(app);
}

static void toggle_baseline(struct app *app, UNUSED int unused)
{
	if (!period_has_baseline(&app->period) && !app->period.span.intervals.count) {
		app_say(app, "No baseline yet: there are no figures until the next refresh");
		return;
	}
	period_toggle_baseline(&app->period);
	app_invalidate(app);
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
	{ { { 'a', 0 } }, selected_annotate, "annotate: source, code", "annotate" },
	{ { { 'c', 0 } }, selected_callers, "callers and callees", "callers" },
	{ { { 'F', 0 } }, flame_open, "flame graph", "flame" },
	{ { { 'o', 0 } }, toggle_waiting, "off-CPU time: waits", "waits" },
	{ { { 'P', 0 } }, saving_save, "save the scope's rows", "save" },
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
	{ { { 'd', KEY_DSO } }, selected_narrow, "only the row's DSO", NULL },
	{ { { 't', KEY_TID } }, selected_narrow, "only its hottest thread", NULL },
	{ { { 'S', KEY_SOCKET } }, selected_narrow, "only its hottest socket", NULL },
	{ { { 'K', true }, { 'U', false } }, toggle_hidden, "hide kernel, user code", NULL },
	{},
};

static const struct action timing[] = {
	{ { { 'f', 0 } }, freeze, "freeze; back to live", "freeze" },
	{ { { 'z', 0 } }, zero, "zero the figures", NULL },
	{ { { 'w', 0 } }, next_window, "window: 1, 5, 30 s, all", "window" },
	{ { { '[', -1 }, { ']', 1 } }, step_in_time, "a refresh back, forward", "rewind" },
	{ { { '{', -10 }, { '}', 10 } }, step_in_time, "ten back, forward", NULL },
	{ { { 'b', 0 } }, toggle_baseline, "set, clear the baseline", "baseline" },
	{},
};

static const struct action measuring[] = {
	{ { { 'e', 0 } }, chooser_open, "choose events, metrics", "events" },
	{ { { 'E', 0 } }, next_event, "show the next event", NULL },
	{ { { '+', 1 }, { '-', -1 } }, gathering_step_rate, "raise, lower the rate", "rate" },
	{ { { 'g', 0 } }, gathering_toggle_stacks, "start, stop call stacks", NULL },
	{ { { 'D', 0 } }, selected_fetch, "ask debuginfod for names", NULL },
	{},
};

const struct action_group general_actions[] = {
	{ "Looking closer", looking },		{ "Moving", moving },
	{ "Sorting and narrowing", narrowing }, { "Time", timing },
	{ "What is measured", measuring },	{},
};

const struct view_type *const views_with_keys[] = {
	&overview_type, &callers_type, &flame_type, &annotation_type, &chooser_type, NULL,
};
