/* Chooses the events that are sampled, and the counters and metrics that are shown. */
#include "core/base/text.h"
#include "tui/screen/views/views.h"

enum chooser_column_type {
	COLUMN_SAMPLED,
	COLUMN_COUNTED,
	COLUMN_NAME,
	COLUMN_FAMILY,
	COLUMN_DESCRIPTION,
};

/* The order of the list. */
enum choice_status {
	IN_USE,
	AVAILABLE,
	UNAVAILABLE,
	AS_TYPED,
};

/* Only so many events, the common ones, are opened in advance to see whether they work. */
enum {
	PROBE_LIMIT = 160
};

struct chooser_entry {
	struct catalog_entry entry;
	enum choice_status status;
};

struct chooser {
	struct view view;
	struct grid grid;
	const struct capture_control *control;
	ARRAY(struct chooser_entry)
	choices; /* the last may be the filter, as a spelling of its own */
	struct stringset names;
	char spelling[FILTER_SIZE];
};

static struct chooser *chooser_of(struct view *view)
{
	return VIEW_AS(struct chooser, view);
}

static const struct chooser_entry *choice_at(const struct grid *grid, size_t row)
{
	return &CONTAINER_OF(grid, struct chooser, grid)->choices.items[row];
}

static uint64_t row_id(UNUSED const struct grid *grid, size_t row)
{
	return row;
}

static char *cell_text(const struct grid *grid, size_t row, const struct grid_column *column)
{
	const struct chooser_entry *choice = choice_at(grid, row);

	if (column->type == COLUMN_DESCRIPTION)
		return mem_strdup(choice->status == UNAVAILABLE ? "not available here"
								: choice->entry.description);
	return mem_strdup(column->type == COLUMN_NAME ? choice->entry.name : choice->entry.family);
}

static bool can_be_sampled(const struct catalog_entry *entry)
{
	return entry->kind == CATALOG_EVENT && !text_equal(entry->family, "tool");
}

static void draw_cell(const struct grid *grid, size_t row, const struct grid_column *column,
		      struct pen *pen)
{
	const struct capture_control *control = CONTAINER_OF(grid, struct chooser, grid)->control;
	const struct catalog_entry *entry = &choice_at(grid, row)->entry;
	const bool usable = choice_at(grid, row)->status != UNAVAILABLE;

	if (column->type >= COLUMN_NAME) {
		autofree char *text = cell_text(grid, row, column);

		pen_text(pen, column->type == COLUMN_NAME && usable ? STYLE_PLAIN : STYLE_FAINT,
			 text ?: "");
	} else if (column->type == COLUMN_SAMPLED
			   ? !!event_list_find(&control->wanted.sampled, entry->name)
			   : selection_has(control->options->selection, entry->name)) {
		pen_text(pen, STYLE_FOCUS, " [x]");
	} else if (usable && (column->type == COLUMN_COUNTED || can_be_sampled(entry))) {
		pen_text(pen, STYLE_FAINT, " [ ]");
	}
}

static void add_choice(struct chooser *chooser, struct catalog_entry entry,
		       enum choice_status status)
{
	const size_t known = chooser->names.texts.count;

	entry.name = stringset_intern(&chooser->names, entry.name);
	if (chooser->names.texts.count > known)
		array_push(&chooser->choices, (struct chooser_entry){ entry, status });
}

static enum choice_status status_of(const struct capture_control *control,
				    const struct catalog_entry *entry, size_t index)
{
	if (event_list_find(&control->wanted.sampled, entry->name) ||
	    selection_has(control->options->selection, entry->name))
		return IN_USE;
	if (index >= PROBE_LIMIT)
		return AVAILABLE;
	return catalog_entry_works(control->options->catalog, entry) ? AVAILABLE : UNAVAILABLE;
}

static void add_in_use(struct chooser *chooser, const struct capture_control *control)
{
	size_t count;
	const struct stat_column *stats = selection_columns(control->options->selection, &count);

	array_each(event, &control->wanted.sampled.all)
		add_choice(chooser,
			   (struct catalog_entry){ CATALOG_EVENT, event->name, .family = "event" },
			   IN_USE);
	for (size_t i = 0; i < count; i++)
		add_choice(chooser,
			   (struct catalog_entry){ stats[i].metric ? CATALOG_METRIC : CATALOG_EVENT,
						   stats[i].name,
						   .family = stats[i].metric ? "metric" : "event" },
			   IN_USE);
}

static void add_all(struct chooser *chooser, const struct capture_control *control)
{
	size_t count;
	const struct catalog_entry *entries = catalog_entries(control->options->catalog, &count);

	for (enum choice_status status = IN_USE; status <= UNAVAILABLE; status++) {
		for (size_t i = 0; i < count; i++)
			if (status_of(control, &entries[i], i) == status)
				add_choice(chooser, entries[i], status);
		if (status == IN_USE)
			add_in_use(chooser, control);
	}
	grid_load(&chooser->grid, chooser->choices.count);
}

static void add_typed_name(struct chooser *chooser)
{
	const char *text = chooser->spelling;
	const bool is_metric = text[strcspn(text, "=/")] == '=';
	const struct catalog_entry entry = {
		is_metric ? CATALOG_METRIC : CATALOG_EVENT, text, .family = "as typed",
		.description = "any spelling that -e takes, or NAME=EXPRESSION"
	};
	uint32_t number;

	chooser->choices.count = chooser->names.texts.count;
	if (*text && !stringset_find(&chooser->names, text, &number))
		array_push(&chooser->choices, (struct chooser_entry){ entry, AS_TYPED });
	grid_load(&chooser->grid, chooser->choices.count);
}

static void update(struct view *view, UNUSED struct app *app)
{
	struct chooser *chooser = chooser_of(view);

	if (strcmp(chooser->grid.filter, chooser->spelling) != 0) {
		memcpy(chooser->spelling, chooser->grid.filter, sizeof(chooser->spelling));
		add_typed_name(chooser);
	}
	grid_arrange(&chooser->grid);
}

static void draw(struct view *view, UNUSED struct app *app, struct rect area)
{
	struct grid *grid = &chooser_of(view)->grid;

	struct rect title = rect_take_top(&area, 1);

	grid_draw(grid, area, true);
	title_draw(&title, (struct title){ "Events and metrics", grid->filter,
					   "/ finds a name, or takes a new one", .focused = true,
					   .hidden = grid->hidden });
}

static const struct catalog_entry *selected(struct view *view)
{
	size_t row;

	return grid_selected(view->grid, &row) ? &choice_at(view->grid, row)->entry : NULL;
}

static void describe(struct view *view, struct description *description)
{
	const struct catalog_entry *entry = selected(view);

	if (entry)
		*description = (struct description){ mem_strdup(entry->name),
						     .details = mem_strdup(entry->description) };
}

static void deinit(struct view *view)
{
	struct chooser *chooser = chooser_of(view);

	grid_deinit(&chooser->grid);
	array_free(&chooser->choices);
	stringset_deinit(&chooser->names);
}

static void toggle_sampled(struct app *app, const char *name)
{
	struct capture_control *control = &app->control;
	const struct event *present = event_list_find(&control->wanted.sampled, name);
	CLEANUP(event_list_deinit) struct event_list added = {};
	struct error error;

	if (present && control->wanted.sampled.all.count == 1) {
		app_message(app, "%s is the only sampled event: choose another first", name);
	} else if (present) {
		control_remove_event(control, present);
	} else if (catalog_parse_events(control->options->catalog, name, &added, &error)) {
		control_add_events(control, &added);
		app_show_event(app, added.all.items->name);
	} else {
		app_message(app, "%s", error.text);
	}
}

static void toggle_counted(struct app *app, const struct catalog_entry *entry)
{
	struct selection *selection = app->profile.options->selection;
	const bool is_metric = entry->kind == CATALOG_METRIC;
	struct error error;

	if (selection_has(selection, entry->name)) {
		selection_remove(selection, entry->name);
	} else if (is_metric ? selection_add_metric(selection, entry->name, &error)
			     : selection_add_counters(selection, entry->name, &error)) {
		app_message(app, "Added to the counters: %s", entry->name);
	} else {
		app_message(app, "%s", error.text);
		return;
	}
	control_apply(&app->control);
	profile_invalidate(&app->profile);
}

static void toggle(struct app *app, int sampled)
{
	const struct catalog_entry *entry = selected(app_view(app));

	if (entry && sampled && can_be_sampled(entry))
		toggle_sampled(app, entry->name);
	else if (entry)
		toggle_counted(app, entry);
}

static const struct action actions[] = {
	{ { { INPUT_ENTER, true } }, toggle, "sample it, or stop", "sample" },
	{ { { ' ', false } }, toggle, "count it, or stop", "count" },
	{},
};

const struct view_type chooser_type = {
	.title = "Events and metrics",
	.name = "the list of events (e)",
	.actions = actions,
	.hints = "\n \033/+",
	.update = update,
	.draw = draw,
	.describe = describe,
	.deinit = deinit,
};

void chooser_open(struct app *app, UNUSED int unused)
{
	static const struct grid_rows rows = { row_id, draw_cell, .text = cell_text };
	static const struct grid_column columns[] = {
		{ "sample", COLUMN_SAMPLED, .priority = 4 },
		{ "count", COLUMN_COUNTED, .priority = 3 },
		{ "name", COLUMN_NAME, .filterable = true, .widths = { 20, 48, 1 }, .priority = 5 },
		{ "kind", COLUMN_FAMILY, .filterable = true, .widths.min = 10, .priority = 2 },
		{ "description", COLUMN_DESCRIPTION, .widths = { 18, .growth = 2 }, .priority = 1 },
	};

	if (app_close(app, &chooser_type) || !app_require_live(app))
		return;

	struct chooser *chooser = NEW(struct chooser);

	chooser->view.type = &chooser_type;
	chooser->view.grid = &chooser->grid;
	chooser->control = &app->control;
	chooser->grid.rows = &rows;
	memcpy(array_extend(&chooser->grid.columns, COUNT_OF(columns)), columns, sizeof(columns));
	add_all(chooser, chooser->control);
	app_push(app, &chooser->view, mem_strdup("events"), NULL);
}
