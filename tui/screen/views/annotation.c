/* Where in one function the samples fall. */
#include "tui/screen/views/annotation_rows.h"
#include "tui/screen/views/views.h"
#include "tui/screen/widgets/title.h"

#include <inttypes.h>

struct annotation {
	struct view view;
	struct subject subject;
	struct code_pane pane;
	struct scope scope; /* the app's, in this function */
	uint64_t version;
	int uid;	   /* whose right it takes to read the source; NO_ID until known */
	bool switched;	   /* the user wants the other of source and instructions */
	bool instructions; /* which it is now */
	bool wants_centring;
};

static struct annotation *annotation_of(struct view *view)
{
	return CONTAINER_OF(view, struct annotation, view);
}

/* The user who runs the function or, if it has no samples, other code of its DSO. */
static int find_user(const struct annotation *annotation, const struct app *app)
{
	const struct scope scope = { .dso = annotation->subject.function.dso->serial };
	struct query query = app_query(app, KEY_BIT(KEY_PID));
	CLEANUP(table_deinit) struct table table = {};

	if (annotation->pane.samples.rows.count)
		return row_thread(annotation->pane.samples.rows.items)->uid;
	query.scope = &scope;
	table_renew(&table, &query);
	return table.rows.count ? row_thread(table.rows.items)->uid : NO_ID;
}

static bool has_source(const struct listing *listing)
{
	array_each(line, &listing->lines)
		if (line->text)
			return true;
	return false;
}

static uint64_t weight_at(const struct code_pane *pane, size_t position)
{
	return pane->rows.items[pane->grid.shown.items[position]].amount.weight;
}

/* Positive if a comes after b, going from the hottest down. */
static int compare_heat(const struct code_pane *pane, size_t a, size_t b)
{
	return COMPARE(weight_at(pane, b), weight_at(pane, a)) ?: COMPARE(a, b);
}

/* To the next colder (1) or hotter (-1) row with samples, going round; or the hottest (0). */
static void select_hot(struct annotation *annotation, int step)
{
	struct code_pane *pane = &annotation->pane;
	const int direction = step ?: 1;
	size_t next = SIZE_MAX, first = SIZE_MAX;

	for (size_t i = 0; i < pane->grid.shown.count; i++) {
		if (!weight_at(pane, i))
			continue;
		if (first == SIZE_MAX || compare_heat(pane, i, first) == -direction)
			first = i;
		if (step && compare_heat(pane, i, pane->grid.cursor) == step &&
		    (next == SIZE_MAX || compare_heat(pane, i, next) == -step))
			next = i;
	}
	if (first == SIZE_MAX)
		return;
	grid_select(&pane->grid, (ptrdiff_t)(next == SIZE_MAX ? first : next));
	annotation->wants_centring = true;
}

static void load(struct annotation *annotation, struct app *app)
{
	struct code_pane *pane = &annotation->pane;
	struct query query = app_query(app, KEY_BIT(KEY_ADDRESS));

	annotation->scope = app->scope;
	annotation->scope.function = annotation->subject.function.id;
	query.scope = &annotation->scope;
	table_renew(&pane->samples, &query);
	if (annotation->uid == NO_ID)
		annotation->uid = find_user(annotation, app);
	pane->listing =
		session_listing(app->session, &annotation->subject.function, annotation->uid);
	if (!pane->listing) {
		grid_load(&pane->grid, 0);
		return;
	}
	annotation->instructions =
		!pane->listing->lines.count || has_source(pane->listing) == annotation->switched;
	code_pane_load(pane, annotation->instructions);
}

static void update(struct view *view, struct app *app)
{
	struct annotation *annotation = annotation_of(view);

	if (app_changed_since(app, &annotation->version))
		load(annotation, app);
	grid_arrange(&annotation->pane.grid);
	if (!annotation->pane.grid.pinned)
		select_hot(annotation, 0);
}

static void draw(struct view *view, UNUSED struct app *app, struct rect area)
{
	struct annotation *annotation = annotation_of(view);
	struct grid *grid = &annotation->pane.grid;
	const struct listing *listing = annotation->pane.listing;
	autofree char *remark = mem_printf("shares of its %" PRIu64 " samples",
					   annotation->pane.samples.total.samples);

	title_draw(&area, (struct title){ annotation->subject.text, grid->filter, remark, true });
	if (!listing) {
		explanation_draw(area, STYLE_FAINT, "Reading the code.");
		return;
	}
	if (listing->remark) {
		const struct rect note =
			rect_inset((struct rect){ area.y, area.x, area.height / 3, area.width });

		rect_take_top(&area,
			      MIN(text_wrap(note, 0, STYLE_WARM, listing->remark), note.height));
	}
	if (annotation->wants_centring)
		grid->top = grid->cursor - MIN(grid->cursor, (size_t)area.height / 2);
	annotation->wants_centring = false;
	if (grid->row_count)
		grid_draw(grid, area, true);
}

static struct grid *listing_grid(struct view *view)
{
	return &annotation_of(view)->pane.grid;
}

static bool pick_subject(struct view *view, struct pick *pick)
{
	pick_function(pick, &annotation_of(view)->subject.function);
	return true;
}

static void describe(struct view *view, struct description *description)
{
	const struct code_pane *pane = &annotation_of(view)->pane;
	const struct dso *dso = annotation_of(view)->subject.function.dso;
	size_t row;

	if (!grid_selected(&pane->grid, &row))
		return;

	const struct listing_line *line = code_row_line(pane, &pane->rows.items[row]);
	const char *inlined = line ? line->inlined : NULL;

	description->name = line ? mem_printf("%s:%u", line->file, line->number)
				 : mem_strdup(dso->path ?: dso->name);
	description->facts =
		mem_printf("%" PRIu64 " samples%s%s", pane->rows.items[row].amount.samples,
			   inlined ? "  inlined " : "", inlined ?: "");
}

static void destroy(struct view *view)
{
	struct annotation *annotation = annotation_of(view);

	code_pane_deinit(&annotation->pane);
	subject_deinit(&annotation->subject);
	free(annotation);
}

/* The hottest row of that line, else its first. */
static void select_line(struct annotation *annotation, const struct listing_line *line)
{
	struct code_pane *pane = &annotation->pane;
	size_t best = SIZE_MAX;

	for (size_t i = 0; i < pane->grid.shown.count; i++) {
		const struct code_row *row = &pane->rows.items[pane->grid.shown.items[i]];

		if (row->kind >= CODE_LINE && code_row_line(pane, row) == line &&
		    (best == SIZE_MAX || compare_heat(pane, i, best) < 0))
			best = i;
	}
	pane->grid.pinned = false;
	annotation->wants_centring = true;
	if (best != SIZE_MAX)
		grid_select(&pane->grid, (ptrdiff_t)best);
}

static void switch_listing(struct app *app, UNUSED int unused)
{
	struct annotation *annotation = annotation_of(app_view(app));
	struct code_pane *pane = &annotation->pane;
	size_t row;

	if (!grid_selected(&pane->grid, &row))
		return;
	if (!pane->listing->lines.count) {
		app_say(app, "There are no source lines for this function");
		return;
	}

	const struct listing_line *line = code_row_line(pane, &pane->rows.items[row]);

	annotation->switched = !annotation->switched;
	*pane->grid.filter = '\0';
	load(annotation, app);
	grid_arrange(&pane->grid);
	select_line(annotation, line);
}

static void go_to_hot(struct app *app, int step)
{
	select_hot(annotation_of(app_view(app)), step);
}

static const struct action actions[] = {
	{ { { 's', 0 } }, switch_listing, "source or instructions", "source/asm" },
	{ { { 'H', 0 } }, go_to_hot, "the hottest line", "hottest" },
	{ { { INPUT_TAB, 1 }, { INPUT_BACK_TAB, -1 } },
	  go_to_hot,
	  "next, previous hot line",
	  "next" },
	{},
};

const struct view_type annotation_type = {
	.title = "Annotation",
	.place = "an annotation (a)",
	.actions = actions,
	.hints = "\033sH\t/cf[w",
	.update = update,
	.draw = draw,
	.grid = listing_grid,
	.pick = pick_subject,
	.describe = describe,
	.destroy = destroy,
};

void annotation_open(struct app *app, const struct function *function)
{
	if (function->kind != FUNCTION_NAMED && function->kind != FUNCTION_UNNAMED) {
		app_say(app, function->kind == FUNCTION_LOADING
				     ? "Its symbols are still loading"
				     : "This row is no single function, so it has no listing");
		return;
	}

	struct annotation *annotation = NEW(struct annotation);

	annotation->view.type = &annotation_type;
	annotation->uid = NO_ID;
	annotation->pane.function = &annotation->subject.function;
	subject_init(&annotation->subject, function, app->options->demangle);
	app_push(app, &annotation->view, mem_strdup(annotation->subject.text), NULL);
}
