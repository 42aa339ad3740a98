/* Where in one function the samples fall: its source lines or instructions, with their shares. */
#include "core/base/text.h"
#include "core/query/line_shares.h"
#include "tui/screen/views/views.h"

#include <inttypes.h>

enum code_row_kind {
	CODE_FILE, /* heads the lines of a file, or of an inlined function */
	CODE_GAP,  /* lines are left out */
	CODE_LINE,
	CODE_INSTRUCTION,
	CODE_OFFSET, /* a sampled place in code that cannot be read */
};

struct code_row {
	enum code_row_kind kind;
	uint32_t index; /* into the listing's lines or instructions; or the offset */
	struct amount amount;
	uint64_t inner_weight; /* of what was inlined at this line; for a runtime, called there */
};

struct code_pane {
	struct grid grid;
	const struct function *function;
	struct table samples;	       /* a native function's, by address */
	struct amount total;	       /* what the shares are of */
	bool with_callees;	       /* that includes what a runtime's function calls */
	const struct listing *listing; /* NULL until it is ready */
	ARRAY(struct code_row) rows;
	uint64_t unlisted_weight; /* in other copies of a source function, and in no row */
	bool lacks_lines;	  /* a recording has told of more since the listing was made */
};

enum code_column_type {
	COLUMN_SHARE,
	COLUMN_INNER,
	COLUMN_BAR,
	COLUMN_POSITION, /* a line's number, or an address */
	COLUMN_CODE,
	COLUMN_SOURCE, /* of an instruction */
};

static const double hot_share = 10, warm_share = 2;

static const struct code_pane *pane_of(const struct grid *grid)
{
	return CONTAINER_OF(grid, struct code_pane, grid);
}

/* The listing's line that a row belongs to, or NULL. */
static const struct listing_line *code_row_line(const struct code_pane *pane,
						const struct code_row *row)
{
	const struct listing *listing = pane->listing;
	const int64_t line = row->kind == CODE_INSTRUCTION
				     ? listing->instructions.items[row->index].line
				     : (int64_t)row->index;

	return line < 0 || row->kind == CODE_OFFSET ? NULL : &listing->lines.items[line];
}

static uint64_t row_id(const struct grid *grid, size_t row)
{
	const struct code_pane *pane = pane_of(grid);
	const struct code_row *code = &pane->rows.items[row];

	/* A runtime's listing gains lines as they are sampled. */
	return (uint64_t)code->kind << 32 |
	       (function_is_in_package(pane->function) ? code_row_line(pane, code)->number
						       : code->index);
}

static char *cell_text(const struct grid *grid, size_t row, UNUSED const struct grid_column *column)
{
	const struct code_pane *pane = pane_of(grid);
	const struct code_row *code = &pane->rows.items[row];
	const struct listing_line *line = code_row_line(pane, code);

	if (code->kind == CODE_INSTRUCTION)
		return mem_strdup(pane->listing->instructions.items[code->index].text);
	if (code->kind == CODE_OFFSET)
		return mem_printf("at +0x%x", code->index);
	if (code->kind == CODE_LINE && !line->number)
		return mem_strdup("(the line is not known)");
	if (code->kind != CODE_FILE)
		return mem_strdup(code->kind == CODE_LINE && line->text ? line->text : "");
	return line->inlined
		       ? mem_printf("%s, inlined from %s", line->inlined, basename(line->file))
		       : mem_strdup(basename(line->file));
}

/* Only where it changes, so that the instructions of one line stand together. */
static void draw_source(const struct code_pane *pane, size_t row, struct pen *pen)
{
	const struct listing_line *line = code_row_line(pane, &pane->rows.items[row]);

	if (!line || (row && line == code_row_line(pane, &pane->rows.items[row - 1])))
		return;

	pen_printf(pen, STYLE_ACCENT, "%s:%u ", basename(line->file), line->number);
	pen_text(pen, STYLE_FAINT, line->text ? line->text + strspn(line->text, " ") : line->inlined ?: "");
}

static double share_of(const struct code_pane *pane, uint64_t weight)
{
	return weight ? 100.0 * (double)weight / (double)pane->total.weight : 0;
}

static enum style heat_of(double share, enum style cold)
{
	return share >= hot_share ? STYLE_HOT : share >= warm_share ? STYLE_WARM : cold;
}

static char *position_text(const struct code_pane *pane, const struct code_row *code)
{
	if (code->kind == CODE_INSTRUCTION)
		return mem_printf("%" PRIx64,
				  pane->listing->instructions.items[code->index].address);
	if (code->kind == CODE_OFFSET)
		return mem_printf("%" PRIx64, pane->function->start + code->index);
	if (code->kind == CODE_LINE && code_row_line(pane, code)->number)
		return mem_printf("%u", code_row_line(pane, code)->number);
	return mem_strdup(code->kind == CODE_GAP ? glyphs->ellipsis : "");
}

static void draw_share(struct pen *pen, enum style style, double share)
{
	if (share)
		pen_printf(pen, style, "%*.1f%%", pen_remaining(pen) - 1, share);
}

static void draw_cell(const struct grid *grid, size_t row, const struct grid_column *column,
		      struct pen *pen)
{
	const struct code_pane *pane = pane_of(grid);
	const struct code_row *code = &pane->rows.items[row];
	const double own = share_of(pane, code->amount.weight);
	const double inner = share_of(pane, code->inner_weight);

	if (column->type == COLUMN_SHARE) {
		draw_share(pen, heat_of(own, STYLE_PLAIN), own);
	} else if (column->type == COLUMN_INNER) {
		draw_share(pen, STYLE_ACCENT, inner);
	} else if (column->type == COLUMN_BAR) {
		pen_bar(pen, heat_of(own + inner, STYLE_FAINT), (own + inner) / 100);
	} else if (column->type == COLUMN_POSITION) {
		autofree char *position = position_text(pane, code);

		pen_right(pen, STYLE_FAINT, position);
	} else if (column->type == COLUMN_CODE) {
		const enum style emphasis = own + inner >= warm_share ? STYLE_STRONG : STYLE_PLAIN;
		autofree char *text = cell_text(grid, row, column);

		pen_text(pen, code->kind == CODE_FILE ? STYLE_ACCENT : emphasis, text);
	} else {
		draw_source(pane, row, pen);
	}
}

static void choose_columns(struct code_pane *pane, bool instructions)
{
	static const struct grid_rows rows = { row_id, draw_cell, .text = cell_text };
	const struct listing *listing = pane->listing;
	const size_t lines = listing->lines.count;
	struct grid *grid = &pane->grid;
	autofree char *last_position =
		pane->rows.count ? position_text(pane, &pane->rows.items[pane->rows.count - 1])
				 : NULL;

	grid->rows = &rows;
	grid->columns.count = 0;
	grid_add_column(grid, (struct grid_column){ "share", COLUMN_SHARE, .right = true,
						    .widths.min = 6, .priority = 6 });
	if (pane->with_callees ||
	    (!instructions && lines && listing->lines.items[lines - 1].inlined))
		grid_add_column(grid,
				(struct grid_column){ pane->with_callees ? "callees" : "inlined",
						      COLUMN_INNER, .right = true, .priority = 3 });
	grid_add_column(grid,
			(struct grid_column){ "", COLUMN_BAR, .widths.min = 6, .priority = 1 });
	grid_add_column(
		grid, (struct grid_column){ instructions ? "address" : "line", COLUMN_POSITION,
					    .right = true,
					    .widths.min = MAX((int)strlen(last_position ?: ""), 5),
					    .priority = 4 });
	grid_add_column(grid, (struct grid_column){ instructions ? "instruction" : "source",
						    COLUMN_CODE, .filterable = true,
						    .widths = { instructions ? 36 : 50,
								instructions && lines ? 64 : 0, 1 },
						    .priority = 5 });
	if (instructions && lines)
		grid_add_column(grid, (struct grid_column){ "source", COLUMN_SOURCE,
							    .widths = { 20, .growth = 2 },
							    .priority = 2 });
}

static void add_line_rows(struct code_pane *pane, const struct code_row *weighed)
{
	const struct listing_line *lines = pane->listing->lines.items;

	for (uint32_t i = 0; i < pane->listing->lines.count; i++) {
		if (!i || !text_equal(lines[i].file, lines[i - 1].file) ||
		    !text_equal(lines[i].inlined, lines[i - 1].inlined))
			array_push(&pane->rows, (struct code_row){ CODE_FILE, .index = i });
		else if (lines[i].number != lines[i - 1].number + 1 &&
			 (lines[i].text || lines[i - 1].text))
			array_push(&pane->rows, (struct code_row){ CODE_GAP, .index = i });
		array_push(&pane->rows, weighed[i]);
	}
}

static int compare_offsets(const void *left, const void *right)
{
	return COMPARE(((const struct code_row *)left)->index,
		       ((const struct code_row *)right)->index);
}

static bool is_in_listed_copy(const struct code_pane *pane, const struct row *row)
{
	struct function compiled;

	row_function(row, &compiled);
	return compiled.start == pane->function->start;
}

static void add_offset_rows(struct code_pane *pane)
{
	array_each(row, &pane->samples.rows) {
		const uint64_t offset = row_address(row) - pane->function->start;

		if (is_in_listed_copy(pane, row))
			array_push(&pane->rows,
				   (struct code_row){ CODE_OFFSET, offset, .amount = row->self });
	}
	array_sort(&pane->rows, compare_offsets);
}

/* Where the listing has the frame's line; or -1. */
static int64_t find_line(const struct listing *listing, const struct frame *frame)
{
	array_each(line, &listing->lines)
		if (frame && frame->file && line->number == frame->line &&
		    text_equal(basename(line->file), basename(frame->file)))
			return line - listing->lines.items;
	return -1;
}

static void weigh(struct code_pane *pane, const struct row *row, struct code_row *weighed,
		  bool instructions)
{
	const struct listing *listing = pane->listing;

	/* With no instructions to go by, a sample is placed by its own line. */
	if (!is_in_listed_copy(pane, row) || !listing->instructions.count) {
		const struct frame *frame =
			interval_innermost(row->interval, row->frame.location, true).frame;
		const int64_t line = instructions ? -1 : find_line(listing, frame);
		const int64_t call = line >= 0 && is_in_listed_copy(pane, row) && frame->caller
					     ? find_line(listing, frame_compiled(frame))
					     : -1;

		if (call >= 0 && call != line)
			weighed[call].inner_weight += row->self.weight;
		if (line >= 0)
			amount_add_amount(&weighed[line].amount, row->self);
		else if (!is_in_listed_copy(pane, row) || listing->lines.count)
			pane->unlisted_weight += row->self.weight;
		pane->lacks_lines |= line < 0 && is_in_listed_copy(pane, row) && frame &&
				     frame->file && frame->line;
		return;
	}

	const struct listing_instruction *at = listing_find(listing, row_address(row));

	if (!at || (!instructions && at->line < 0))
		return;
	amount_add_amount(
		&weighed[instructions ? at - listing->instructions.items : at->line].amount,
		row->self);
	if (!instructions && at->own_line >= 0 && at->own_line != at->line)
		weighed[at->own_line].inner_weight += row->self.weight;
}

/* Makes the rows from the listing and the samples. */
static void load_rows(struct code_pane *pane, bool instructions)
{
	const struct listing *listing = pane->listing;
	const size_t count = instructions ? listing->instructions.count : listing->lines.count;
	autofree struct code_row *weighed = mem_alloc(count, sizeof(*weighed));

	for (uint32_t i = 0; i < count; i++)
		weighed[i] = (struct code_row){ instructions ? CODE_INSTRUCTION : CODE_LINE,
						.index = i };
	pane->unlisted_weight = 0;
	pane->lacks_lines = false;
	array_each(row, &pane->samples.rows)
		weigh(pane, row, weighed, instructions);
	pane->rows.count = 0;
	if (!count)
		add_offset_rows(pane);
	else if (instructions)
		memcpy(array_extend(&pane->rows, count), weighed, count * sizeof(*weighed));
	else
		add_line_rows(pane, weighed);
	choose_columns(pane, instructions);
	grid_load(&pane->grid, pane->rows.count);
}

/* Likewise for a runtime's function. Both the listing and the shares are in order of line. */
static void load_line_rows(struct code_pane *pane, const struct line_shares *shares)
{
	const struct listing_line *lines = pane->listing->lines.items;
	const size_t count = pane->listing->lines.count;
	autofree struct code_row *weighed = mem_alloc(count, sizeof(*weighed));
	size_t at = 0;

	for (uint32_t i = 0; i < count; i++)
		weighed[i] = (struct code_row){ CODE_LINE, .index = i };
	pane->unlisted_weight = 0;
	array_each(share, &shares->lines) {
		while (at < count && lines[at].number < share->number)
			at++;
		if (at < count && lines[at].number == share->number)
			weighed[at] = (struct code_row){ CODE_LINE, at, share->self,
							 share->callees.weight };
		else
			pane->unlisted_weight += share->self.weight + share->callees.weight;
	}
	pane->rows.count = 0;
	add_line_rows(pane, weighed);
	choose_columns(pane, false);
	grid_load(&pane->grid, pane->rows.count);
}

struct annotation {
	struct view view;
	struct function_ref subject; /* with the extent of the copy that is listed */
	char *title;
	struct code_pane pane;
	struct scope scope; /* the profile's, narrowed to this function */
	uint64_t generation;
	uint64_t renewed_at; /* the end of the window for which the listing was last made anew */
	int uid;	     /* the user as whom source files are opened; NO_ID until known */
	bool switched;	     /* the user has toggled between source and instructions */
	bool instructions;   /* which it is now */
	bool wants_centring;
};

static struct annotation *annotation_of(struct view *view)
{
	return VIEW_AS(struct annotation, view);
}

/* The user who runs the function or, if it has no samples, other code of its DSO. */
static int find_user(const struct annotation *annotation, const struct profile *profile)
{
	const struct scope scope = { .dso = annotation->subject.function.dso->serial };
	struct query query = profile_query(profile, KEY_BIT(KEY_PID));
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
	const struct code_row *row = &pane->rows.items[pane->grid.shown.items[position]];

	return row->amount.weight + (pane->with_callees ? row->inner_weight : 0);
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

static void load_code(struct annotation *annotation, const struct profile *profile)
{
	struct code_pane *pane = &annotation->pane;
	struct query query = profile_query(profile, KEY_BIT(KEY_ADDRESS));

	annotation->scope = profile->scope;
	scope_narrow_to_function(&annotation->scope, &annotation->subject.function);
	query.scope = &annotation->scope;
	table_renew(&pane->samples, &query);
	if (annotation->uid == NO_ID)
		annotation->uid = find_user(annotation, profile);
	pane->total = pane->samples.total;

	const struct source_user user = { annotation->uid, NO_ID, .tid = NO_ID };

	pane->listing = session_listing(profile->session, pane->function, &user, false);
	if (!pane->listing) {
		grid_load(&pane->grid, 0);
		return;
	}
	annotation->instructions =
		!pane->listing->lines.count || (pane->listing->instructions.count &&
						has_source(pane->listing) == annotation->switched);
	load_rows(pane, annotation->instructions);
	if (pane->lacks_lines && session_source(profile->session)->stored &&
	    annotation->renewed_at != profile->period.end) {
		annotation->renewed_at = profile->period.end;
		session_listing(profile->session, pane->function, &user, true);
	}
}

static void load_source(struct annotation *annotation, const struct profile *profile)
{
	struct code_pane *pane = &annotation->pane;
	struct query query = profile_query(profile, 0);
	CLEANUP(line_shares_deinit) struct line_shares shares;

	/* What it calls may be in any DSO. */
	annotation->scope = profile->scope;
	annotation->scope.dso = 0;
	query.scope = &annotation->scope;
	query.children = pane->with_callees = profile_has_children(profile);
	line_shares_init(&shares, &query, pane->function);
	pane->total = shares.total;
	pane->listing = session_listing(profile->session, pane->function, &shares.user, false);
	if (!pane->listing) {
		grid_load(&pane->grid, 0);
		return;
	}
	load_line_rows(pane, &shares);
	if (pane->unlisted_weight)
		session_listing(profile->session, pane->function, &shares.user, true);
}

static void update(struct view *view, struct app *app)
{
	struct annotation *annotation = annotation_of(view);

	if (profile_changed_since(&app->profile, &annotation->generation))
		(view->type == &source_type ? load_source : load_code)(annotation, &app->profile);
	grid_arrange(&annotation->pane.grid);
	if (!annotation->pane.grid.pinned)
		select_hot(annotation, 0);
}

static void draw_listing(struct annotation *annotation, struct rect area)
{
	struct grid *grid = &annotation->pane.grid;
	const struct listing *listing = annotation->pane.listing;

	grid->hidden = (struct hidden_rows){};
	if (!listing) {
		explanation_draw(area, STYLE_FAINT,
				 annotation->view.type == &source_type ? "Reading the source."
								       : "Reading the code.");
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

static void draw(struct view *view, UNUSED struct app *app, struct rect area)
{
	struct annotation *annotation = annotation_of(view);
	const struct grid *grid = &annotation->pane.grid;
	const double unlisted = share_of(&annotation->pane, annotation->pane.unlisted_weight);
	autofree char *others = unlisted ? mem_printf(", %.0f%% elsewhere", unlisted) : NULL;
	autofree char *remark =
		mem_printf("shares of its %" PRIu64 " samples%s%s", annotation->pane.total.samples,
			   annotation->pane.with_callees ? ", with callees" : "", others ?: "");
	struct rect title = rect_take_top(&area, 1);

	draw_listing(annotation, area);
	title_draw(&title, (struct title){ annotation->title, grid->filter, remark, true,
					   view->label_is_dotted, grid->hidden });
}

static bool get_selected(struct view *view, struct selected_row *selected)
{
	selected_set_function(selected, &annotation_of(view)->subject.function);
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

	description->name = line && !line->number ? mem_strdup(line->file)
			    : line		  ? mem_printf("%s:%u", line->file, line->number)
						  : mem_strdup(dso->path ?: dso->name);
	if (!pane->with_callees)
		description->details =
			mem_printf("%" PRIu64 " samples%s%s", pane->rows.items[row].amount.samples,
				   inlined ? "  inlined " : "", inlined ?: "");
}

static void deinit(struct view *view)
{
	struct annotation *annotation = annotation_of(view);

	grid_deinit(&annotation->pane.grid);
	table_deinit(&annotation->pane.samples);
	array_free(&annotation->pane.rows);
	function_ref_deinit(&annotation->subject);
	free(annotation->title);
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
	if (!pane->listing->lines.count || !pane->listing->instructions.count) {
		app_message(app, "There are no %s for this function",
			    pane->listing->lines.count ? "instructions" : "source lines");
		return;
	}

	const struct listing_line *line = code_row_line(pane, &pane->rows.items[row]);

	annotation->switched = !annotation->switched;
	*pane->grid.filter = '\0';
	load_code(annotation, &app->profile);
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
	.name = "an annotation (a)",
	.actions = actions,
	.hints = "\033sH\t/cxf[w",
	.update = update,
	.draw = draw,
	.get_selected = get_selected,
	.describe = describe,
	.deinit = deinit,
};

/* A runtime's function has no instructions to switch to. */
const struct view_type source_type = {
	.actions = actions + 1,
	.hints = "\033H\t/cxf[w",
	.update = update,
	.draw = draw,
	.get_selected = get_selected,
	.describe = describe,
	.deinit = deinit,
};

/* A source function may have many copies. The one with the most samples is listed. */
static void choose_copy(struct annotation *annotation, const struct profile *profile)
{
	struct function *subject = &annotation->subject.function, compiled;
	struct query query = profile_query(profile, KEY_BIT(KEY_SYMBOL));
	struct scope scope = profile->scope;
	CLEANUP(table_deinit) struct table table = {};

	scope_narrow_to_function(&scope, subject);
	query.scope = &scope;
	table_renew(&table, &query);
	if (!table.rows.count) {
		annotation->title = mem_printf("%s%s", annotation->subject.text,
					       subject->inlined ? ", inlined" : "");
		return;
	}
	row_function(table.rows.items, &compiled);
	subject->start = compiled.start;
	subject->end = compiled.end;

	const struct row *row = table.rows.items;
	const struct frame_ref outermost = { row->frame.location,
					     interval_frame(row->interval, row->frame) };
	autofree char *name = function_text(&compiled, profile->options->demangle);

	annotation->title =
		compiled.id == subject->id ||
				interval_function_id(row->interval, outermost) == subject->id
			? mem_strdup(annotation->subject.text)
			: mem_printf("%s, inlined into %s", annotation->subject.text, name);
}

void annotation_open(struct app *app, const struct function *function)
{
	if (function->kind != FUNCTION_NAMED && function->kind != FUNCTION_UNNAMED) {
		app_message(app, function->kind == FUNCTION_LOADING
					 ? "Its symbols are still loading"
					 : "This row is no single function, so it has no listing");
		return;
	}

	struct annotation *annotation = NEW(struct annotation);

	annotation->view.type = function_is_in_package(function) ? &source_type : &annotation_type;
	annotation->view.label_is_dotted = function_is_in_package(function);
	annotation->view.grid = &annotation->pane.grid;
	annotation->uid = NO_ID;
	annotation->pane.function = &annotation->subject.function;
	function_ref_init(&annotation->subject, function, app->profile.options->demangle);
	if (function_is_in_package(function))
		annotation->title = mem_strdup(annotation->subject.text);
	else
		choose_copy(annotation, &app->profile);
	app_push(app, &annotation->view, mem_strdup(annotation->subject.text), NULL);
}
