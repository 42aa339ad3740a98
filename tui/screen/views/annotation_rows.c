#include "tui/screen/views/annotation_rows.h"

#include "core/base/text.h"
#include "tui/reports/numbers.h"

#include <inttypes.h>

enum role {
	ROLE_SHARE,
	ROLE_INLINED,
	ROLE_BAR,
	ROLE_PLACE, /* a line's number, or an address */
	ROLE_CODE,
	ROLE_SOURCE, /* of an instruction */
};

static const double hot_share = 10, warm_share = 2;

void code_pane_deinit(struct code_pane *pane)
{
	grid_deinit(&pane->grid);
	table_deinit(&pane->samples);
	array_free(&pane->rows);
}

static const struct code_pane *pane_of(const struct grid *grid)
{
	return CONTAINER_OF(grid, struct code_pane, grid);
}

const struct listing_line *code_row_line(const struct code_pane *pane, const struct code_row *row)
{
	const struct listing *listing = pane->listing;
	const int64_t line = row->kind == CODE_INSTRUCTION
				     ? listing->instructions.items[row->index].line
				     : (int64_t)row->index;

	return line < 0 || row->kind == CODE_OFFSET ? NULL : &listing->lines.items[line];
}

static uint64_t row_id(const struct grid *grid, size_t row)
{
	const struct code_row *code = &pane_of(grid)->rows.items[row];

	return (uint64_t)code->kind << 32 | code->index;
}

static char *row_words(const struct grid *grid, size_t row, UNUSED const struct grid_column *column)
{
	const struct code_pane *pane = pane_of(grid);
	const struct code_row *code = &pane->rows.items[row];
	const struct listing_line *line = code_row_line(pane, code);

	if (code->kind == CODE_INSTRUCTION)
		return mem_strdup(pane->listing->instructions.items[code->index].text);
	if (code->kind == CODE_OFFSET)
		return mem_printf("at +0x%x", code->index);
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
	return weight ? table_share(&pane->samples, weight) : 0;
}

static enum style heat_of(double share, enum style cold)
{
	return share >= hot_share ? STYLE_HOT : share >= warm_share ? STYLE_WARM : cold;
}

static char *place_text(const struct code_pane *pane, const struct code_row *code)
{
	if (code->kind == CODE_INSTRUCTION)
		return mem_printf("%" PRIx64,
				  pane->listing->instructions.items[code->index].address);
	if (code->kind == CODE_OFFSET)
		return mem_printf("%" PRIx64, pane->function->start + code->index);
	if (code->kind == CODE_LINE)
		return mem_printf("%u", code_row_line(pane, code)->number);
	return mem_strdup(code->kind == CODE_GAP ? glyphs->ellipsis : "");
}

static void draw_share(struct pen *pen, enum style style, double share)
{
	if (share)
		pen_printf(pen, style, "%*.1f%%", pen_room(pen) - 1, share);
}

static void draw_cell(const struct grid *grid, size_t row, const struct grid_column *column,
		      struct pen *pen)
{
	const struct code_pane *pane = pane_of(grid);
	const struct code_row *code = &pane->rows.items[row];
	const double own = share_of(pane, code->amount.weight);
	const double inlined = share_of(pane, code->inlined_weight);

	if (column->role == ROLE_SHARE) {
		draw_share(pen, heat_of(own, STYLE_PLAIN), own);
	} else if (column->role == ROLE_INLINED) {
		draw_share(pen, STYLE_ACCENT, inlined);
	} else if (column->role == ROLE_BAR) {
		pen_bar(pen, heat_of(own + inlined, STYLE_FAINT), (own + inlined) / 100);
	} else if (column->role == ROLE_PLACE) {
		autofree char *place = place_text(pane, code);

		pen_right(pen, STYLE_FAINT, place);
	} else if (column->role == ROLE_CODE) {
		const enum style emphasis =
			own + inlined >= warm_share ? STYLE_STRONG : STYLE_PLAIN;
		autofree char *text = row_words(grid, row, column);

		pen_text(pen, code->kind == CODE_FILE ? STYLE_ACCENT : emphasis, text);
	} else {
		draw_source(pane, row, pen);
	}
}

static void add_column(struct grid *grid, struct grid_column column)
{
	array_push(&grid->columns, column);
}

static void choose_columns(struct code_pane *pane, bool instructions)
{
	static const struct grid_rows rows = { row_id, draw_cell, .text = row_words };
	const struct listing *listing = pane->listing;
	const size_t lines = listing->lines.count;
	struct grid *grid = &pane->grid;
	autofree char *last_place =
		pane->rows.count ? place_text(pane, &pane->rows.items[pane->rows.count - 1]) : NULL;

	grid->rows = &rows;
	grid->columns.count = 0;
	add_column(grid, (struct grid_column){ "share", ROLE_SHARE, .right = true, .least = 6,
					       .importance = 6 });
	if (!instructions && lines && listing->lines.items[lines - 1].inlined)
		add_column(grid, (struct grid_column){ "inlined", ROLE_INLINED, .right = true,
						       .importance = 3 });
	add_column(grid, (struct grid_column){ "", ROLE_BAR, .least = 6, .importance = 1 });
	add_column(grid, (struct grid_column){
				 instructions ? "address" : "line", ROLE_PLACE, .right = true,
				 .least = MAX((int)strlen(last_place ?: ""), 5), .importance = 4 });
	add_column(grid, (struct grid_column){ instructions ? "instruction" : "source", ROLE_CODE,
					       .searched = true, .least = instructions ? 36 : 50,
					       .most = instructions && lines ? 64 : 0, .growth = 1,
					       .importance = 5 });
	if (instructions && lines)
		add_column(grid, (struct grid_column){ "source", ROLE_SOURCE, .least = 20,
						       .growth = 2, .importance = 2 });
}

static void add_line_rows(struct code_pane *pane, const struct code_row *weighed)
{
	const struct listing_line *lines = pane->listing->lines.items;

	for (uint32_t i = 0; i < pane->listing->lines.count; i++) {
		if (!i || !text_equal(lines[i].file, lines[i - 1].file) ||
		    !text_equal(lines[i].inlined, lines[i - 1].inlined))
			array_push(&pane->rows, (struct code_row){ CODE_FILE, .index = i });
		else if (lines[i].number != lines[i - 1].number + 1)
			array_push(&pane->rows, (struct code_row){ CODE_GAP, .index = i });
		array_push(&pane->rows, weighed[i]);
	}
}

static int compare_offsets(const void *left, const void *right)
{
	return COMPARE(((const struct code_row *)left)->index,
		       ((const struct code_row *)right)->index);
}

static void add_offset_rows(struct code_pane *pane)
{
	array_each(row, &pane->samples.rows) {
		const uint64_t offset = row_address(row) - pane->function->start;

		array_push(&pane->rows,
			   (struct code_row){ CODE_OFFSET, offset, .amount = row->self });
	}
	array_sort(&pane->rows, compare_offsets);
}

void code_pane_load(struct code_pane *pane, bool instructions)
{
	const struct listing *listing = pane->listing;
	const size_t count = instructions ? listing->instructions.count : listing->lines.count;
	autofree struct code_row *weighed = mem_alloc(count, sizeof(*weighed));

	for (uint32_t i = 0; i < count; i++)
		weighed[i] = (struct code_row){ instructions ? CODE_INSTRUCTION : CODE_LINE,
						.index = i };
	array_each(row, &pane->samples.rows) {
		const struct listing_instruction *at = listing_find(listing, row_address(row));

		if (!at || (!instructions && at->line < 0))
			continue;

		struct code_row *code =
			&weighed[instructions ? at - listing->instructions.items : at->line];

		code->amount.samples += row->self.samples;
		code->amount.weight += row->self.weight;
		if (!instructions && at->own_line >= 0 && at->own_line != at->line)
			weighed[at->own_line].inlined_weight += row->self.weight;
	}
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
