/* The first screen: counters, symbols and DSOs, all in one scope. */
#include "core/base/text.h"
#include "tui/screen/panes/counters.h"
#include "tui/screen/panes/samples.h"
#include "tui/screen/panes/signal_cells.h"
#include "tui/screen/views/views.h"

/* In the order of Tab, which on a wide screen is that of reading. */
enum overview_pane {
	PANE_MAIN,
	PANE_LOWER,
	PANE_COUNTERS,
	PANE_EXTRA, /* on a wide screen: what the lower pane would list next */
	PANE_COUNT
};

enum {
	WIDE = 150,		 /* columns, from which panes go side by side */
	STACKED_MIN_HEIGHT = 13, /* lines, below which only the pane in focus shows */
	LOWER_MIN_HEIGHT = 5,
};

struct overview {
	struct view view;
	enum overview_pane focus;
	size_t main_choice, lower_choice;
	struct counter_pane counters;
	struct sample_pane samples[PANE_COUNT]; /* that of PANE_COUNTERS stays empty */
	struct rect areas[PANE_COUNT];		/* as last drawn */
	bool awaits_waits; /* it explains a finding by waits, which may yet be refused */
};

static struct overview *overview_of(struct view *view)
{
	return VIEW_AS(struct overview, view);
}

static struct overview *top_overview(const struct app *app)
{
	for (size_t i = app->views.count; i--;)
		if (app->views.items[i]->type == &overview_type)
			return overview_of(app->views.items[i]);
	return NULL;
}

/* The nth choice for a pane of samples. */
static struct pane_spec spec_of(const struct profile *profile, enum overview_pane pane,
				size_t choice)
{
	if (pane != PANE_MAIN)
		return mode_lower_pane(profile->mode, choice + (pane == PANE_EXTRA));
	return pane_spec_by(
		mode_main_pane(profile->mode, profile->event, &profile->options->keys, choice),
		profile->by_function ? KEY_FUNCTION : KEY_SYMBOL);
}

static void update_pane(struct overview *overview, struct app *app, enum overview_pane pane)
{
	if (pane == PANE_COUNTERS) {
		/* Counting by thread costs at every context switch, so it runs only while shown. */
		control_set_by_thread(&app->control, overview->counters.grouping == GROUP_THREAD);
		counter_pane_update(&overview->counters, &app->profile);
		return;
	}

	const struct pane_spec spec =
		spec_of(&app->profile, pane,
			pane == PANE_MAIN ? overview->main_choice : overview->lower_choice);

	if (spec.keys & DATA_KEYS && spec.keys != overview->samples[PANE_MAIN].spec.keys)
		control_enable_data_addresses(&app->control);
	sample_pane_update(&overview->samples[pane], &app->profile, &spec, app->input.typing,
			   &app->work_pending);
}

static void fall_back_to_code(struct app *app)
{
	CLEANUP(notice_list_deinit) struct notice_list notices = {};
	const char *why = control_is_live(&app->control) ? "! says why" : "they were not measured";

	notices_read(session_notices(app->profile.session), &notices);
	array_each(notice, &notices.all)
		if (text_equal(notice->topic, "capture"))
			why = notice->text;
	app_show_on_cpu(app);
	app_message(app, "This shows the code that runs, in place of the waits: %s", why);
}

/* Only the pane in focus: draw updates the others, if they are visible. */
static void update(struct view *view, struct app *app)
{
	struct overview *overview = overview_of(view);
	const bool live = control_is_live(&app->control);

	if (overview->awaits_waits &&
	    !(live ? app->control.wanted.off_cpu : app->profile.event != NULL))
		fall_back_to_code(app);
	overview->awaits_waits &=
		live && app->control.wanted.off_cpu && !app->control.effective.off_cpu;
	update_pane(overview, app, overview->focus);
	view->grid = overview->focus == PANE_COUNTERS ? &overview->counters.grid
						      : &overview->samples[overview->focus].grid;
	view->moves_sideways = overview->focus == PANE_COUNTERS && overview->counters.as_map;
}

static void lay_out(struct overview *overview, struct app *app, struct rect area)
{
	struct rect *areas = overview->areas;
	const bool sampling = profile_expects_samples(&app->profile);
	const bool stacked = area.height >= STACKED_MIN_HEIGHT;

	memset(overview->areas, 0, sizeof(overview->areas));
	if (stacked && area.width >= WIDE && sampling) {
		struct rect side = rect_take_right(&area, area.width * 12 / 25);

		rect_take_right(&area, 1);
		areas[PANE_EXTRA] = rect_take_top(&side, side.height * 2 / 5);
		areas[PANE_LOWER] = side;
	} else if (overview->focus == PANE_EXTRA) {
		overview->focus = PANE_LOWER;
	}
	if (stacked || overview->focus == PANE_COUNTERS) {
		/* With no samples to list, the counters are the main thing. */
		const int limit = !stacked ? area.height : (area.height + 1) / (sampling ? 3 : 2);

		update_pane(overview, app, PANE_COUNTERS);
		areas[PANE_COUNTERS] = rect_take_top(
			&area, counter_pane_fit(&overview->counters, area.width, limit));
	}

	/* Processes are many and alike, so in focus they get the larger part. */
	const int thirds =
		overview->focus == PANE_LOWER && lists_processes(&overview->samples[PANE_LOWER])
			? 2
			: 1;

	if (stacked && !areas[PANE_LOWER].height && (sampling || overview->focus == PANE_LOWER))
		areas[PANE_LOWER] =
			rect_take_bottom(&area, MAX(area.height * thirds / 3, LOWER_MIN_HEIGHT));
	if (stacked || overview->focus != PANE_COUNTERS)
		areas[stacked ? PANE_MAIN : overview->focus] = area;
}

static void draw(struct view *view, struct app *app, struct rect area)
{
	struct overview *overview = overview_of(view);

	lay_out(overview, app, area);
	for (enum overview_pane pane = 0; pane < PANE_COUNT; pane++) {
		const bool focused = pane == overview->focus;

		if (!overview->areas[pane].height)
			continue;
		update_pane(overview, app, pane);
		if (pane == PANE_COUNTERS)
			counter_pane_draw(&overview->counters, overview->areas[pane], focused);
		else
			sample_pane_draw(&overview->samples[pane], overview->areas[pane], focused);
	}
}

/* NULL for the counters. */
static struct sample_pane *focused_samples(struct view *view)
{
	struct overview *overview = overview_of(view);

	return overview->focus == PANE_COUNTERS ? NULL : &overview->samples[overview->focus];
}

static void move(struct view *view, enum motion motion)
{
	if (focused_samples(view))
		grid_move(view->grid, motion);
	else
		counter_pane_move(&overview_of(view)->counters, motion);
}

static bool click(struct view *view, struct app *app, int y, int x)
{
	struct overview *overview = overview_of(view);

	for (enum overview_pane pane = 0; pane < PANE_COUNT; pane++) {
		if (!rect_contains(overview->areas[pane], y, x))
			continue;
		overview->focus = pane;
		update(view, app);
		return pane == PANE_COUNTERS ? counter_pane_click(&overview->counters, y, x)
					     : grid_click(view->grid, y, x);
	}
	return false;
}

static bool get_selected(struct view *view, struct selected_row *selected)
{
	const struct sample_pane *pane = focused_samples(view);

	return pane ? sample_pane_get_selected(pane, selected)
		    : counter_pane_get_selected(&overview_of(view)->counters, selected);
}

static void describe(struct view *view, struct description *description)
{
	struct sample_pane *pane = focused_samples(view);

	if (pane)
		sample_pane_describe(pane, description);
	else
		counter_pane_describe(&overview_of(view)->counters, description);
}

static const struct grid *grid_at(struct view *view, size_t index)
{
	const struct overview *overview = overview_of(view);

	return index == PANE_COUNTERS ? &overview->counters.grid
	       : index < PANE_COUNT   ? &overview->samples[index].grid
				      : NULL;
}

static void deinit(struct view *view)
{
	struct overview *overview = overview_of(view);

	counter_pane_deinit(&overview->counters);
	for (enum overview_pane pane = 0; pane < PANE_COUNT; pane++)
		sample_pane_deinit(&overview->samples[pane]);
}

/* A wait takes no time in its function's own code, so this shows its stacks. */
static void open_stacks_of_wait(struct app *app, const struct selected_row *selected)
{
	const struct scope scope = selected_waits(selected, &app->profile.scope);

	flame_open_within(app, selected_waits_label(selected, "", app->profile.options->demangle),
			  &scope);
	app_view(app)->label_is_reason = true;
}

/* Takes the label. */
static void narrow(struct app *app, char *label, const struct scope *scope)
{
	overview_open(app, label, scope);
	top_overview(app)->view.label_is_reason =
		scope->reason && text_equal(label, wait_reason_name(scope->reason));
}

static void drill(struct app *app, UNUSED int unused)
{
	struct overview *overview = top_overview(app);
	const struct sample_pane *pane = focused_samples(&overview->view);
	struct selected_row selected;

	if (!app_get_selected(app, &selected))
		return;
	if (selected.has_function &&
	    pane->spec.keys & (KEY_BIT(KEY_REASON) | KEY_BIT(KEY_CALLER)) &&
	    (selected.scope.reason || selected.scope.caller))
		open_stacks_of_wait(app, &selected);
	else if (selected.has_function)
		annotation_open(app, &selected.function);
	else if (!profile_is_narrowed_by(&app->profile, &selected.scope))
		overview->focus = PANE_MAIN;
	else
		narrow(app,
		       pane ? sample_pane_label(pane)
			    : mem_strdup(counter_pane_selected(&overview->counters)->group.label),
		       &selected.scope);
}

static void step_focus(struct app *app, int step)
{
	struct overview *overview = top_overview(app);
	const int count = overview->areas[PANE_EXTRA].height ? PANE_COUNT : PANE_EXTRA;

	overview->focus = (overview->focus + count + step) % count;
}

/* Where only one pane fits, a key for another brings that one up. */
static void reveal(struct overview *overview, enum overview_pane pane)
{
	if (!overview->areas[pane].height && overview->areas[overview->focus].height)
		overview->focus = pane;
}

static void regroup(struct app *app, int step)
{
	counter_pane_regroup(&top_overview(app)->counters, step);
	reveal(top_overview(app), PANE_COUNTERS);
}

static void next_spec(struct app *app, int pane)
{
	struct overview *overview = top_overview(app);
	size_t *choice = pane == PANE_MAIN ? &overview->main_choice : &overview->lower_choice;

	/* The choices vary with the event, so a whole round must come back to 0. */
	if (spec_of(&app->profile, pane, ++*choice).keys == spec_of(&app->profile, pane, 0).keys)
		*choice = 0;
	reveal(overview, pane);
}

static void toggle_inlined(struct app *app, UNUSED int unused)
{
	struct overview *overview = top_overview(app);
	const unsigned keys = spec_of(&app->profile, PANE_MAIN, overview->main_choice).keys;

	if (__builtin_popcount(keys & FUNCTION_KEYS) != 1) {
		app_message(app, "i works on a list of symbols or functions: v shows one");
		return;
	}
	app->profile.by_function = !app->profile.by_function;
	reveal(overview, PANE_MAIN);
}

static const struct action actions[] = {
	{ { { INPUT_ENTER, 0 } }, drill, "drill into the row", "drill" },
	{ { { INPUT_TAB, 1 }, { INPUT_BACK_TAB, -1 } }, step_focus, "next, previous pane", "pane" },
	{ { { 'm', 1 }, { 'M', -1 } }, regroup, "next, previous grouping", "group" },
	{ { { 'p', PANE_LOWER } }, next_spec, "DSOs, processes, threads, cgroups", "procs" },
	{ { { 'v', PANE_MAIN } }, next_spec, "symbols, lines, data", NULL },
	{ { { 'i', 0 } }, toggle_inlined, "rows by compiled or by source function", "inlined" },
	{},
};

const struct view_type overview_type = {
	.title = "The three panes",
	.name = "the three panes",
	.actions = actions,
	.hints = "\n\033pFox/m\tscf[biweP",
	.first_hints = "\nmpFox/\tscf[biweP",
	.recording_hints = "nT[wxFpob\nm/\tsciP",
	.update = update,
	.draw = draw,
	.move = move,
	.click = click,
	.get_selected = get_selected,
	.describe = describe,
	.grid_at = grid_at,
	.deinit = deinit,
};

void overview_open(struct app *app, char *label, const struct scope *scope)
{
	const struct overview *before = top_overview(app);
	struct overview *overview = NEW(struct overview);

	overview->view.type = &overview_type;
	overview->counters.grouping =
		before ? before->counters.grouping : app->profile.options->grouping;
	if (before) {
		overview->main_choice = before->main_choice;
		overview->lower_choice = before->lower_choice;
		for (enum overview_pane pane = 0; pane < PANE_COUNT; pane++)
			sample_pane_copy_order(&overview->samples[pane], &before->samples[pane]);
		overview->counters.grid.order = before->counters.grid.order;
	}
	app_push(app, &overview->view, label, scope);
}

void overview_explain(struct app *app, const struct finding *finding)
{
	const enum explanation explanation = finding_classes[finding->kind].explanation;

	if (explanation == EXPLAIN_BY_WAITS)
		app_show_waits(app);
	else
		app_show_on_cpu(app);
	app->profile.scope.hide_kernel = false;
	app->profile.scope.hide_user = explanation == EXPLAIN_BY_CPUS;

	struct overview *overview = NEW(struct overview);

	overview->view.type = &overview_type;
	overview->counters.grouping = top_overview(app)->counters.grouping;
	overview->awaits_waits = explanation == EXPLAIN_BY_WAITS;
	while (spec_of(&app->profile, PANE_LOWER, overview->lower_choice).keys != KEY_BIT(KEY_PID))
		overview->lower_choice++;
	if (explanation == EXPLAIN_BY_CPUS) {
		overview->counters.grouping = GROUP_CPU;
		overview->focus = PANE_COUNTERS;
	} else if (explanation == EXPLAIN_BY_MEMORY || explanation == EXPLAIN_BY_GROWTH) {
		overview->samples[PANE_LOWER].grid.order =
			(struct grid_order){ MEMORY_TITLE, false };
		overview->samples[PANE_LOWER].baseline_changes =
			app->profile.period.baseline_changes;
		overview->focus = PANE_LOWER;
	}
	app_push(app, &overview->view, mem_strdup(finding->label), &finding->own.scope);
}

const char *overview_fill_report(const struct app *app, struct report *report)
{
	const struct overview *overview = top_overview(app);
	const struct pane_spec spec = spec_of(&app->profile, PANE_MAIN, overview->main_choice);

	report->grouping = overview->counters.grouping;
	report->keys = spec.shown;
	return spec.title;
}
