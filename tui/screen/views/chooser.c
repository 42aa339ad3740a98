/* Chooses the events that are sampled, and the counters and metrics that are shown. */
#include "core/base/text.h"
#include "tui/screen/gathering.h"
#include "tui/screen/views/views.h"
#include "tui/screen/widgets/title.h"

enum role {
	ROLE_SAMPLED,
	ROLE_COUNTED,
	ROLE_NAME,
	ROLE_FAMILY,
	ROLE_DESCRIPTION,
};

/* The order of the list. */
enum standing {
	IN_USE,
	OFFERED,
	UNAVAILABLE,
	AS_TYPED,
};

enum {
	TRIED_LIMIT =
		160 /* the common names; the thousands after them are tried by choosing them */
};

struct choice {
	struct catalog_entry entry;
	enum standing standing;
};

struct chooser {
	struct view view;
	struct grid grid;
	const struct app *app;
	ARRAY(struct choice) choices; /* the last may be the filter, as a spelling of its own */
	struct stringset names;
	char spelling[FILTER_SIZE];
};

static struct chooser *chooser_of(struct view *view)
{
	return CONTAINER_OF(view, struct chooser, view);
}

static const struct choice *choice_at(const struct grid *grid, size_t row)
{
	return &CONTAINER_OF(grid, struct chooser, grid)->choices.items[row];
}

static uint64_t row_id(UNUSED const struct grid *grid, size_t row)
{
	return row;
}

static char *row_words(const struct grid *grid, size_t row, const struct grid_column *column)
{
	const struct choice *choice = choice_at(grid, row);

	if (column->role == ROLE_DESCRIPTION)
		return mem_strdup(choice->standing == UNAVAILABLE ? "not available here"
								  : choice->entry.description);
	return mem_strdup(column->role == ROLE_NAME ? choice->entry.name : choice->entry.family);
}

static bool can_be_sampled(const struct catalog_entry *entry)
{
	return entry->kind == CATALOG_EVENT && !text_equal(entry->family, "tool");
}

static void draw_cell(const struct grid *grid, size_t row, const struct grid_column *column,
		      struct pen *pen)
{
	const struct app *app = CONTAINER_OF(grid, struct chooser, grid)->app;
	const struct catalog_entry *entry = &choice_at(grid, row)->entry;
	const bool usable = choice_at(grid, row)->standing != UNAVAILABLE;

	if (column->role >= ROLE_NAME) {
		autofree char *text = row_words(grid, row, column);

		pen_text(pen, column->role == ROLE_NAME && usable ? STYLE_PLAIN : STYLE_FAINT,
			 text ?: "");
	} else if (column->role == ROLE_SAMPLED
			   ? !!event_list_find(&app->wanted.sampled, entry->name)
			   : selection_has(app->options->selection, entry->name)) {
		pen_text(pen, STYLE_FOCUS, " [x]");
	} else if (usable && (column->role == ROLE_COUNTED || can_be_sampled(entry))) {
		pen_text(pen, STYLE_FAINT, " [ ]");
	}
}

static void offer(struct chooser *chooser, struct catalog_entry entry, enum standing standing)
{
	const size_t known = chooser->names.texts.count;

	entry.name = stringset_intern(&chooser->names, entry.name);
	if (chooser->names.texts.count > known)
		array_push(&chooser->choices, (struct choice){ entry, standing });
}

static enum standing standing_of(const struct app *app, const struct catalog_entry *entry,
				 size_t index)
{
	if (event_list_find(&app->wanted.sampled, entry->name) ||
	    selection_has(app->options->selection, entry->name))
		return IN_USE;
	if (index >= TRIED_LIMIT)
		return OFFERED;
	return catalog_entry_works(app->options->catalog, entry) ? OFFERED : UNAVAILABLE;
}

static void offer_those_in_use(struct chooser *chooser, const struct app *app)
{
	size_t count;
	const struct figure *figures = selection_figures(app->options->selection, &count);

	array_each(event, &app->wanted.sampled.all)
		offer(chooser,
		      (struct catalog_entry){ CATALOG_EVENT, event->name, .family = "event" },
		      IN_USE);
	for (size_t i = 0; i < count; i++)
		offer(chooser,
		      (struct catalog_entry){ figures[i].metric ? CATALOG_METRIC : CATALOG_EVENT,
					      figures[i].name,
					      .family = figures[i].metric ? "metric" : "event" },
		      IN_USE);
}

static void offer_all(struct chooser *chooser, const struct app *app)
{
	size_t count;
	const struct catalog_entry *entries = catalog_entries(app->options->catalog, &count);

	for (enum standing standing = IN_USE; standing <= UNAVAILABLE; standing++) {
		for (size_t i = 0; i < count; i++)
			if (standing_of(app, &entries[i], i) == standing)
				offer(chooser, entries[i], standing);
		if (standing == IN_USE)
			offer_those_in_use(chooser, app);
	}
	grid_load(&chooser->grid, chooser->choices.count);
}

static void offer_spelling(struct chooser *chooser)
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
		array_push(&chooser->choices, (struct choice){ entry, AS_TYPED });
	grid_load(&chooser->grid, chooser->choices.count);
}

static void update(struct view *view, UNUSED struct app *app)
{
	struct chooser *chooser = chooser_of(view);

	if (strcmp(chooser->grid.filter, chooser->spelling) != 0) {
		memcpy(chooser->spelling, chooser->grid.filter, sizeof(chooser->spelling));
		offer_spelling(chooser);
	}
	grid_arrange(&chooser->grid);
}

static void draw(struct view *view, UNUSED struct app *app, struct rect area)
{
	struct grid *grid = &chooser_of(view)->grid;

	title_draw(&area, (struct title){ "Events and metrics", grid->filter,
					  "/ finds a name, or takes a new one", true });
	grid_draw(grid, area, true);
}

static struct grid *list(struct view *view)
{
	return &chooser_of(view)->grid;
}

static const struct catalog_entry *selected(struct view *view)
{
	size_t row;

	return grid_selected(list(view), &row) ? &choice_at(list(view), row)->entry : NULL;
}

static void describe(struct view *view, struct description *description)
{
	const struct catalog_entry *entry = selected(view);

	if (entry)
		*description = (struct description){ mem_strdup(entry->name),
						     .facts = mem_strdup(entry->description) };
}

static void destroy(struct view *view)
{
	struct chooser *chooser = chooser_of(view);

	grid_deinit(&chooser->grid);
	array_free(&chooser->choices);
	stringset_deinit(&chooser->names);
	free(chooser);
}

static void toggle(struct app *app, int sampled)
{
	const struct catalog_entry *entry = selected(app_view(app));

	if (entry && sampled && can_be_sampled(entry))
		gathering_toggle_sampled(app, entry->name);
	else if (entry)
		gathering_toggle_counted(app, entry);
}

static const struct action actions[] = {
	{ { { INPUT_ENTER, true } }, toggle, "sample it, or stop", "sample" },
	{ { { ' ', false } }, toggle, "count it, or stop", "count" },
	{},
};

const struct view_type chooser_type = {
	.title = "Events and metrics",
	.place = "the list of events (e)",
	.actions = actions,
	.hints = "\n \033/+",
	.update = update,
	.draw = draw,
	.grid = list,
	.describe = describe,
	.destroy = destroy,
};

void chooser_open(struct app *app, UNUSED int unused)
{
	static const struct grid_rows rows = { row_id, draw_cell, .text = row_words };
	static const struct grid_column columns[] = {
		{ "sample", ROLE_SAMPLED, .importance = 4 },
		{ "count", ROLE_COUNTED, .importance = 3 },
		{ "name", ROLE_NAME, .searched = true, .least = 20, .most = 48, .growth = 1,
		  .importance = 5 },
		{ "kind", ROLE_FAMILY, .searched = true, .least = 10, .importance = 2 },
		{ "description", ROLE_DESCRIPTION, .least = 18, .growth = 2, .importance = 1 },
	};

	if (app_close(app, &chooser_type) || !gathering_can_change(app))
		return;

	struct chooser *chooser = NEW(struct chooser);

	chooser->view.type = &chooser_type;
	chooser->app = app;
	chooser->grid.rows = &rows;
	memcpy(array_extend(&chooser->grid.columns, COUNT_OF(columns)), columns, sizeof(columns));
	offer_all(chooser, app);
	app_push(app, &chooser->view, mem_strdup("events"), NULL);
}
