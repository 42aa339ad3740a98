/* The first screen: counters, symbols and DSOs, all in one scope. */
#include "core/base/text.h"
#include "tui/screen/gathering.h"
#include "tui/screen/panes/counters.h"
#include "tui/screen/panes/kinds.h"
#include "tui/screen/views/views.h"

/* In the order of Tab, which on a wide screen is that of reading. */
enum pane {
	PANE_MAIN,
	PANE_LOWER,
	PANE_COUNTERS,
	PANE_EXTRA, /* on a wide screen: what the lower pane would list next */
	PANE_COUNT
};

enum {
	WIDE = 150,	    /* columns, from which panes go side by side */
	STACKED_LEAST = 13, /* lines, below which only the pane in focus shows */
	LOWER_LEAST = 5,
};

struct overview {
	struct view view;
	enum pane focus;
	size_t main_choice, lower_choice;
	struct counter_pane counters;
	struct sample_pane main, lower, extra;
	struct rect areas[PANE_COUNT]; /* as last drawn */
};

static struct overview *overview_of(struct view *view)
{
	return CONTAINER_OF(view, struct overview, view);
}

static struct overview *nearest(const struct app *app)
{
	for (size_t i = app->trail.count; i--;)
		if (app->trail.items[i]->type == &overview_type)
			return overview_of(app->trail.items[i]);
	return NULL;
}

/* NULL for the counters. */
static struct sample_pane *samples_in(struct overview *overview, enum pane pane)
{
	struct sample_pane *const panes[PANE_COUNT] = {
		[PANE_MAIN] = &overview->main,
		[PANE_LOWER] = &overview->lower,
		[PANE_EXTRA] = &overview->extra,
	};

	return panes[pane];
}

static void update_pane(struct overview *overview, struct app *app, enum pane pane)
{
	if (pane == PANE_COUNTERS) {
		counter_pane_update(&overview->counters, app);
		return;
	}

	const struct pane_kind kind =
		pane == PANE_MAIN
			? kind_of_main_pane(app, overview->main_choice)
			: kind_of_lower_pane(app, overview->lower_choice + (pane == PANE_EXTRA));

	if (kind.keys & (KEY_BIT(KEY_SYMBOL_DADDR) | KEY_BIT(KEY_DCACHELINE)) &&
	    kind.keys != overview->main.kind.keys)
		gather_data_addresses(app);
	sample_pane_update(samples_in(overview, pane), app, &kind);
}

/* The other panes wait until they turn out to be in sight. */
static void update(struct view *view, struct app *app)
{
	struct overview *overview = overview_of(view);

	update_pane(overview, app, overview->focus);
	view->moves_sideways = overview->focus == PANE_COUNTERS && overview->counters.as_map;
}

static void lay_out(struct overview *overview, struct app *app, struct rect area)
{
	struct rect *areas = overview->areas;
	const bool sampling = app_expects_samples(app);
	const bool stacked = area.height >= STACKED_LEAST;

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
		const int most = !stacked ? area.height : (area.height + 1) / (sampling ? 3 : 2);

		update_pane(overview, app, PANE_COUNTERS);
		areas[PANE_COUNTERS] = rect_take_top(
			&area, counter_pane_fit(&overview->counters, area.width, most));
	}
	if (stacked && !areas[PANE_LOWER].height && (sampling || overview->focus == PANE_LOWER))
		areas[PANE_LOWER] = rect_take_bottom(&area, MAX(area.height / 3, LOWER_LEAST));
	if (stacked || overview->focus != PANE_COUNTERS)
		areas[stacked ? PANE_MAIN : overview->focus] = area;
}

static void draw(struct view *view, struct app *app, struct rect area)
{
	struct overview *overview = overview_of(view);

	lay_out(overview, app, area);
	for (enum pane pane = 0; pane < PANE_COUNT; pane++) {
		const bool focused = pane == overview->focus;

		if (!overview->areas[pane].height)
			continue;
		update_pane(overview, app, pane);
		if (pane == PANE_COUNTERS)
			counter_pane_draw(&overview->counters, overview->areas[pane], focused);
		else
			sample_pane_draw(samples_in(overview, pane), app, overview->areas[pane],
					 focused);
	}
}

static struct sample_pane *focused_samples(struct view *view)
{
	return samples_in(overview_of(view), overview_of(view)->focus);
}

static struct grid *focused_grid(struct view *view)
{
	struct sample_pane *pane = focused_samples(view);

	return pane ? &pane->grid : &overview_of(view)->counters.grid;
}

static void move(struct view *view, enum motion motion)
{
	if (focused_samples(view))
		grid_move(focused_grid(view), motion);
	else
		counter_pane_move(&overview_of(view)->counters, motion);
}

static bool click(struct view *view, struct app *app, int y, int x)
{
	struct overview *overview = overview_of(view);

	for (enum pane pane = 0; pane < PANE_COUNT; pane++) {
		if (!rect_holds(overview->areas[pane], y, x))
			continue;
		overview->focus = pane;
		update(view, app);
		return pane == PANE_COUNTERS ? counter_pane_click(&overview->counters, y, x)
					     : grid_click(focused_grid(view), y, x);
	}
	return false;
}

static bool pick_selected(struct view *view, struct pick *pick)
{
	const struct sample_pane *pane = focused_samples(view);

	return pane ? sample_pane_pick(pane, pick)
		    : counter_pane_pick(&overview_of(view)->counters, pick);
}

static void describe(struct view *view, struct description *description)
{
	struct sample_pane *pane = focused_samples(view);

	if (pane)
		sample_pane_describe(pane, description);
	else
		counter_pane_describe(&overview_of(view)->counters, description);
}

static void destroy(struct view *view)
{
	struct overview *overview = overview_of(view);

	counter_pane_deinit(&overview->counters);
	sample_pane_deinit(&overview->main);
	sample_pane_deinit(&overview->lower);
	sample_pane_deinit(&overview->extra);
	free(overview);
}

/* A wait's own function is the kernel's, and says little. Who called it is what one wants. */
static void open_stacks_of_wait(struct app *app, struct scope scope)
{
	scope.function = app->scope.function;
	flame_open_within(app,
			  mem_printf("%s%s%s", scope.comm ?: "", scope.comm ? ": " : "",
				     wait_reason_name(scope.reason)),
			  &scope);
	app_view(app)->names_reason = true;
}

/* Takes the label. */
static void narrow(struct app *app, char *label, const struct scope *scope)
{
	overview_open(app, label, scope);
	nearest(app)->view.names_reason =
		scope->reason && text_equal(label, wait_reason_name(scope->reason));
}

static void drill(struct app *app, UNUSED int unused)
{
	struct overview *overview = nearest(app);
	const struct sample_pane *pane = focused_samples(&overview->view);
	struct pick pick;

	if (!app_pick(app, &pick))
		return;
	if (pick.has_function && pane->kind.keys & KEY_BIT(KEY_REASON) && pick.scope.reason)
		open_stacks_of_wait(app, pick.scope);
	else if (pick.has_function)
		annotation_open(app, &pick.function);
	else if (!app_is_narrowed_by(app, &pick.scope))
		overview->focus = PANE_MAIN;
	else
		narrow(app,
		       pane ? sample_pane_label(pane)
			    : mem_strdup(counter_pane_selected(&overview->counters)->group.label),
		       &pick.scope);
}

static void step_focus(struct app *app, int step)
{
	struct overview *overview = nearest(app);
	const int count = overview->areas[PANE_EXTRA].height ? PANE_COUNT : PANE_EXTRA;

	overview->focus = (overview->focus + count + step) % count;
}

/* Where only one pane fits, a key for another brings that one up. */
static void reveal(struct overview *overview, enum pane pane)
{
	if (!overview->areas[pane].height && overview->areas[overview->focus].height)
		overview->focus = pane;
}

static void regroup(struct app *app, int step)
{
	counter_pane_regroup(&nearest(app)->counters, step);
	reveal(nearest(app), PANE_COUNTERS);
}

static void next_kind(struct app *app, int pane)
{
	struct overview *overview = nearest(app);
	size_t *choice = pane == PANE_MAIN ? &overview->main_choice : &overview->lower_choice;
	struct pane_kind (*const kind_of)(const struct app *, size_t) =
		pane == PANE_MAIN ? kind_of_main_pane : kind_of_lower_pane;

	/* The choices vary with the event, so a whole round must come back to 0. */
	if (kind_of(app, ++*choice).keys == kind_of(app, 0).keys)
		*choice = 0;
	reveal(overview, pane);
}

static const struct action actions[] = {
	{ { { INPUT_ENTER, 0 } }, drill, "drill into the row", "drill" },
	{ { { INPUT_TAB, 1 }, { INPUT_BACK_TAB, -1 } }, step_focus, "next, previous pane", "pane" },
	{ { { 'm', 1 }, { 'M', -1 } }, regroup, "next, previous grouping", "group" },
	{ { { 'p', PANE_LOWER } }, next_kind, "DSOs, processes, threads, cgroups", "processes" },
	{ { { 'v', PANE_MAIN } }, next_kind, "symbols, lines, data", NULL },
	{},
};

const struct view_type overview_type = {
	.title = "The three panes",
	.place = "the three panes",
	.actions = actions,
	.hints = "\n\033\tms/cFof[bpweP",
	.update = update,
	.draw = draw,
	.grid = focused_grid,
	.move = move,
	.click = click,
	.pick = pick_selected,
	.describe = describe,
	.destroy = destroy,
};

void overview_open(struct app *app, char *label, const struct scope *scope)
{
	const struct overview *before = nearest(app);
	struct overview *overview = NEW(struct overview);

	overview->view.type = &overview_type;
	overview->counters.grouping = before ? before->counters.grouping : app->options->grouping;
	if (before) {
		overview->main_choice = before->main_choice;
		overview->lower_choice = before->lower_choice;
		sample_pane_copy_order(&overview->main, &before->main);
		sample_pane_copy_order(&overview->lower, &before->lower);
		sample_pane_copy_order(&overview->extra, &before->extra);
		overview->counters.grid.order = before->counters.grid.order;
	}
	app_push(app, &overview->view, label, scope);
}

const char *overview_fill_report(const struct app *app, struct report *report)
{
	const struct overview *overview = nearest(app);
	const struct pane_kind kind = kind_of_main_pane(app, overview->main_choice);

	report->grouping = overview->counters.grouping;
	report->keys = kind.shown;
	return kind.title;
}
