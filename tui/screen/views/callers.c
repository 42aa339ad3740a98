/* Who calls a function and what it calls, to be walked in both directions. */
#include "tui/reports/columns.h"
#include "tui/screen/panes/samples.h"
#include "tui/screen/views/views.h"

enum call_side {
	SIDE_CALLERS,
	SIDE_CALLEES,
	SIDE_COUNT
};

enum {
	KEYS = KEY_BIT(KEY_SYMBOL) | KEY_BIT(KEY_DSO),
	PADDED_HEIGHT = 12 /* lines, from which the function has a blank one on each side */
};

struct callers {
	struct view view;
	struct function_ref subject;
	enum call_side focus;
	struct sample_pane panes[SIDE_COUNT];
	struct rect areas[SIDE_COUNT];
	uint64_t generation;
	double self, children; /* the function's own shares */
	unsigned copies;       /* its copy_kinds */
};

static struct callers *callers_of(struct view *view)
{
	return VIEW_AS(struct callers, view);
}

static struct sample_pane *focused_pane(struct view *view)
{
	return &callers_of(view)->panes[callers_of(view)->focus];
}

static void query_subject(struct callers *callers, const struct profile *profile, enum key key)
{
	struct query query = profile_query(profile, KEY_BIT(key));
	CLEANUP(table_deinit) struct table table = {};

	query.relation = RELATION_ITSELF;
	query.relative = &callers->subject.function;
	table_renew(&table, &query);
	callers->self = callers->children = callers->copies = 0;
	array_each(row, &table.rows) {
		callers->self = table_share(&table, row->self.weight);
		callers->children = table_share(&table, row->children_weight);
		callers->copies = row->copies;
	}
}

static void update(struct view *view, struct app *app)
{
	static const struct pane_spec specs[SIDE_COUNT] = {
		{ "Callers", KEYS, RELATION_CALLERS, { { KEY_SYMBOL, KEY_DSO }, 2 } },
		{ "Callees", KEYS, RELATION_CALLEES, { { KEY_SYMBOL, KEY_DSO }, 2 } },
	};
	struct callers *callers = callers_of(view);
	const enum key key =
		app->profile.by_function ? KEY_FUNCTION : session_stack_key(app->profile.session);

	for (enum call_side side = 0; side < SIDE_COUNT; side++) {
		const struct pane_spec spec = pane_spec_by(specs[side], key);

		sample_pane_update(&callers->panes[side], &app->profile, &spec, app->input.typing,
				   &app->work_pending);
	}
	view->grid = &focused_pane(view)->grid;
	if (profile_changed_since(&app->profile, &callers->generation))
		query_subject(callers, &app->profile, key);
}

static void draw_subject(const struct callers *callers, const struct profile *profile,
			 struct rect area)
{
	const struct function *function = &callers->subject.function;
	const struct dso *dso = function->dso;
	const char *mark = namesakes_mark(&profile->labels.functions, function)
				   ?: inlining_text(callers->copies);
	struct pen pen = pen_at(rect_inset(area), area.height / 2);
	autofree char *figures = profile_has_stacks(profile)
					 ? mem_printf("  %.1f%% self, %.1f%% with children",
						      callers->self, callers->children)
					 : mem_printf("  %.1f%% self", callers->self);

	if (pen_remaining(&pen) > 2 * text_columns(figures) - 10)
		pen_right(&pen, STYLE_PLAIN, figures);
	pen_name(&pen, STYLE_FOCUS, callers->subject.text, function_is_in_package(function));
	pen_printf(&pen, STYLE_FAINT, "%s%s  %s", *mark ? " " : "", mark,
		   profile->scope.any_version ? dso->name : dso_label(&profile->labels, dso));
}

static void draw(struct view *view, struct app *app, struct rect area)
{
	struct callers *callers = callers_of(view);
	const int middle = area.height >= PADDED_HEIGHT ? 3 : 1;

	if (area.height >= 2 * (GRID_HEAD_LINES + 1) + middle) {
		callers->areas[SIDE_CALLERS] = rect_take_top(&area, (area.height - middle) / 2);
		draw_subject(callers, &app->profile, rect_take_top(&area, middle));
		callers->areas[SIDE_CALLEES] = area;
	} else {
		callers->areas[!callers->focus] = (struct rect){};
		callers->areas[callers->focus] = area;
	}
	for (enum call_side side = 0; side < SIDE_COUNT; side++)
		sample_pane_draw(&callers->panes[side], callers->areas[side],
				 side == callers->focus);
}

/* The arrows run on from one list into the other. */
static void move(struct view *view, enum motion motion)
{
	struct callers *callers = callers_of(view);
	struct grid *grid = view->grid;
	const bool crosses = callers->focus == SIDE_CALLERS
				     ? motion == MOVE_DOWN && grid->cursor + 1 >= grid->shown.count
				     : motion == MOVE_UP && grid->cursor == 0;

	if (crosses && callers->panes[!callers->focus].grid.shown.count)
		callers->focus = !callers->focus;
	else
		grid_move(grid, motion);
}

static bool click(struct view *view, UNUSED struct app *app, int y, int x)
{
	struct callers *callers = callers_of(view);

	for (enum call_side side = 0; side < SIDE_COUNT; side++)
		if (rect_contains(callers->areas[side], y, x))
			callers->focus = side;
	return grid_click(&focused_pane(view)->grid, y, x);
}

static bool get_selected(struct view *view, struct selected_row *selected)
{
	if (!sample_pane_get_selected(focused_pane(view), selected))
		selected_set_function(selected, &callers_of(view)->subject.function);
	return true;
}

static void describe(struct view *view, struct description *description)
{
	sample_pane_describe(focused_pane(view), description);
}

static void deinit(struct view *view)
{
	struct callers *callers = callers_of(view);

	for (enum call_side side = 0; side < SIDE_COUNT; side++)
		sample_pane_deinit(&callers->panes[side]);
	function_ref_deinit(&callers->subject);
}

static void walk(struct app *app, UNUSED int unused)
{
	const enum call_side direction = callers_of(app_view(app))->focus;
	struct selected_row selected = {};

	if (!sample_pane_get_selected(focused_pane(app_view(app)), &selected))
		return;
	selected.scope = app->profile.scope;
	callers_open(app, &selected);
	callers_of(app_view(app))->focus = direction;
}

static void switch_side(struct app *app, UNUSED int unused)
{
	struct callers *callers = callers_of(app_view(app));

	callers->focus = !callers->focus;
}

static const struct action actions[] = {
	{ { { INPUT_ENTER, 0 } }, walk, "go to that function", "walk" },
	{ { { INPUT_TAB, 0 }, { INPUT_BACK_TAB, 0 } }, switch_side, "callers or callees", "pane" },
	{},
};

const struct view_type callers_type = {
	.title = "Callers and callees",
	.name = "the callers (c)",
	.actions = actions,
	.hints = "\n\033\tFoxa/sf[b",
	.needs_stacks = true,
	.update = update,
	.draw = draw,
	.move = move,
	.click = click,
	.get_selected = get_selected,
	.describe = describe,
	.deinit = deinit,
};

void callers_open(struct app *app, const struct selected_row *selected)
{
	const struct function *function = &selected->function;
	const struct scope *around = &app->profile.scope, waits = selected_waits(selected, around);
	struct callers *callers = NEW(struct callers);
	const bool walking = app_view(app)->type == &callers_type;

	callers->view.type = &callers_type;
	callers->view.label_is_dotted = function_is_in_package(function);
	function_ref_init(&callers->subject, function, app->profile.options->demangle);
	for (enum call_side side = 0; side < SIDE_COUNT; side++)
		callers->panes[side].relative = &callers->subject.function;
	app_require_stacks(app);
	callers->view.label_is_reason =
		waits.reason != around->reason || waits.caller != around->caller;
	if (callers->view.label_is_reason)
		app_push(
			app, &callers->view,
			selected_waits_label(selected, "calls of ", app->profile.options->demangle),
			&waits);
	else
		app_push(app, &callers->view,
			 mem_printf("%s%s", walking ? "" : "calls of ", callers->subject.text),
			 NULL);
}
