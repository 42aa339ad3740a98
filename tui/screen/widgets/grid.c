#include "tui/screen/widgets/grid.h"

#include "core/base/text.h"

#include <limits.h>
#include <math.h>

void grid_deinit(struct grid *grid)
{
	array_free(&grid->columns);
	array_free(&grid->shown);
}

struct grid_column *grid_add_column(struct grid *grid, struct grid_column column)
{
	array_push(&grid->columns, column);
	return &grid->columns.items[grid->columns.count - 1];
}

void grid_load(struct grid *grid, size_t row_count)
{
	grid->row_count = row_count;
	grid->arranged = false;
}

static bool passes_filter(const struct grid *grid, size_t row)
{
	if (!*grid->filter)
		return true;
	array_each(column, &grid->columns) {
		autofree char *text =
			column->filterable ? grid->rows->text(grid, row, column) : NULL;

		if (text && strcasestr(text, grid->filter))
			return true;
	}
	return false;
}

struct sort_item {
	union {
		double figure;
		char *text;
	};
	uint32_t row;
};

static int compare_figures(const void *left, const void *right)
{
	const struct sort_item *a = left, *b = right;

	return COMPARE(a->figure, b->figure) ?: COMPARE(a->row, b->row);
}

static int compare_texts(const void *left, const void *right)
{
	const struct sort_item *a = left, *b = right;

	return strcmp(a->text ?: "", b->text ?: "") ?: COMPARE(a->row, b->row);
}

static void sort_by_figure(struct grid *grid, const struct grid_column *column, bool reversed,
			   struct sort_item *keys)
{
	const double sign = (column->sort == SORT_RISING) != reversed ? 1 : -1;

	for (size_t i = 0; i < grid->shown.count; i++) {
		const double figure = grid->rows->figure(grid, keys[i].row, column);

		/* What was not measured comes last either way. */
		keys[i].figure = isnan(figure) ? INFINITY : sign * figure;
	}
	qsort(keys, grid->shown.count, sizeof(*keys), compare_figures);
}

static void sort_by_text(struct grid *grid, const struct grid_column *column,
			 struct sort_item *keys)
{
	for (size_t i = 0; i < grid->shown.count; i++)
		keys[i].text = grid->rows->text(grid, keys[i].row, column);
	qsort(keys, grid->shown.count, sizeof(*keys), compare_texts);
	for (size_t i = 0; i < grid->shown.count; i++)
		free(keys[i].text);
}

static void sort(struct grid *grid, const struct grid_column *column, bool reversed)
{
	const size_t count = grid->shown.count;
	const bool by_figure = !column->presorted && column->sort != SORT_TEXT;
	const bool backwards = reversed && !by_figure;

	if (column->presorted && !backwards)
		return;

	autofree struct sort_item *keys = mem_alloc(count, sizeof(*keys));

	for (size_t i = 0; i < count; i++)
		keys[i].row = grid->shown.items[i];
	if (by_figure)
		sort_by_figure(grid, column, reversed, keys);
	else if (!column->presorted)
		sort_by_text(grid, column, keys);
	for (size_t i = 0; i < count; i++)
		grid->shown.items[i] = keys[backwards ? count - 1 - i : i].row;
}

/* The one that sorts until the user chooses. */
static const struct grid_column *default_column(const struct grid *grid)
{
	const struct grid_column *found = NULL;

	array_each(column, &grid->columns)
		if (column->sort != SORT_NEVER &&
		    (!found || column->preferred || (column->presorted && !found->preferred)))
			found = column;
	return found;
}

static int compare_rows(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Which rows are left does not depend on the order that the user chose. */
static void apply_limit(struct grid *grid)
{
	grid->over_limit =
		grid->limit ? grid->shown.count - MIN(grid->shown.count, grid->limit) : 0;
	if (!grid->over_limit)
		return;
	sort(grid, default_column(grid), false);
	grid->shown.count = grid->limit;
	array_sort(&grid->shown, compare_rows);
}

/* If the pinned row is missing, the cursor keeps its position. */
static void find_selection(struct grid *grid)
{
	if (!grid->pinned)
		grid->cursor = 0;
	for (size_t i = 0; grid->pinned && i < grid->shown.count; i++)
		if (grid->rows->id(grid, grid->shown.items[i]) == grid->pinned_id) {
			grid->cursor = i;
			break;
		}
	if (grid->cursor >= grid->shown.count)
		grid->cursor = grid->shown.count ? grid->shown.count - 1 : 0;
}

void grid_arrange(struct grid *grid)
{
	if (grid->arranged && text_equal(grid->filter, grid->applied_filter))
		return;

	const struct grid_column *column = grid_sort_column(grid);

	/* A longer filter starts again from its best match. */
	if (strlen(grid->filter) > strlen(grid->applied_filter))
		grid->pinned = false;
	memcpy(grid->applied_filter, grid->filter, sizeof(grid->filter));
	grid->arranged = true;
	grid->shown.count = 0;
	for (size_t row = 0; row < grid->row_count; row++)
		if (passes_filter(grid, row))
			array_push(&grid->shown, row);
	apply_limit(grid);
	if (column && grid->shown.count)
		sort(grid, column, grid->order.reversed);
	find_selection(grid);
}

bool grid_selected(const struct grid *grid, size_t *row)
{
	if (grid->shown.count)
		*row = grid->shown.items[grid->cursor];
	return grid->shown.count;
}

void grid_select(struct grid *grid, ptrdiff_t position)
{
	if (!grid->shown.count)
		return;
	grid->cursor = CLAMP(position, 0, (ptrdiff_t)grid->shown.count - 1);
	grid->pinned = true;
	grid->pinned_id = grid->rows->id(grid, grid->shown.items[grid->cursor]);
}

ptrdiff_t motion_distance(enum motion motion, ptrdiff_t line, ptrdiff_t page, ptrdiff_t all)
{
	const ptrdiff_t distances[] = {
		[MOVE_LEFT] = -1,    [MOVE_RIGHT] = 1,	     [MOVE_UP] = -line,
		[MOVE_DOWN] = line,  [MOVE_PAGE_UP] = -page, [MOVE_PAGE_DOWN] = page,
		[MOVE_FIRST] = -all, [MOVE_LAST] = all,
	};

	return distances[motion];
}

void grid_move(struct grid *grid, enum motion motion)
{
	const ptrdiff_t page = MAX(grid->area.height - 2, 1), all = (ptrdiff_t)grid->shown.count;

	grid_select(grid, (ptrdiff_t)grid->cursor + motion_distance(motion, 1, page, all));
}

const struct grid_column *grid_sort_column(const struct grid *grid)
{
	array_each(column, &grid->columns)
		if (column->sort != SORT_NEVER &&
		    strncmp(column->title, grid->order.title, sizeof(grid->order.title) - 1) == 0)
			return column;
	return default_column(grid);
}

static void grid_sort_by(struct grid *grid, const char *title)
{
	snprintf(grid->order.title, sizeof(grid->order.title), "%s", title);
	grid->order.reversed = false;
	grid->arranged = false;
}

void grid_sort_step(struct grid *grid, int step)
{
	const struct grid_column *column = grid_sort_column(grid);
	const size_t count = grid->columns.count;

	if (!column)
		return;
	do
		column =
			&grid->columns.items[(column - grid->columns.items + count + step) % count];
	while (column->sort == SORT_NEVER);
	grid_sort_by(grid, column->title);
}

void grid_reverse(struct grid *grid)
{
	const struct grid_column *column = grid_sort_column(grid);
	uint32_t *shown = grid->shown.items;

	grid->order.reversed = !grid->order.reversed;
	/* Text is slow to sort, and has no unmeasured rows that must stay last. */
	grid->arranged &= column && column->sort == SORT_TEXT;
	for (size_t low = 0, high = grid->shown.count; grid->arranged && low + 1 < high; low++) {
		const uint32_t row = shown[low];

		shown[low] = shown[--high];
		shown[high] = row;
	}
	find_selection(grid);
}

enum {
	GAP = 2,	 /* between columns; a heading's sort mark lies in it */
	REST_MINIMUM = 4 /* lines, below which none is spent on the rows that do not fit */
};

static int needed_width(const struct grid_column *column)
{
	return MAX(column->widths.min, text_columns(column->title));
}

/* The most important column that has not been tried. The one that sorts is never dropped. */
static struct grid_column *next_to_fit(struct grid *grid)
{
	const struct grid_column *sorted = grid_sort_column(grid);
	struct grid_column *best = NULL;

	array_each(column, &grid->columns)
		if (column->width < 0 && (!best || column == sorted ||
					  (best != sorted && column->priority > best->priority)))
			best = column;
	return best;
}

static void distribute_width(struct grid *grid, int spare)
{
	for (int before = INT_MAX; spare && spare < before;) {
		before = spare;
		array_each(column, &grid->columns) {
			if (!column->width)
				continue;

			const int wanted =
				column->widths.max ? column->widths.max - column->width : INT_MAX;
			const int given = CLAMP(MIN(column->widths.growth, wanted), 0, spare);

			column->width += given;
			spare -= given;
		}
	}
}

static void fit_columns(struct grid *grid)
{
	const struct rect inner = rect_inset(grid->area);
	int spare = inner.width + GAP, x = inner.x, fitted = 0;

	array_each(column, &grid->columns)
		column->width = -1;
	for (struct grid_column *column; (column = next_to_fit(grid));) {
		const int wanted = needed_width(column), available = MAX(spare - GAP, 0);

		/* However narrow the screen, a figure and its name are both there. */
		column->width = wanted <= available ? wanted : fitted < 2 ? available : 0;
		spare -= column->width ? column->width + GAP : 0;
		fitted++;
	}
	distribute_width(grid, spare);
	array_each(column, &grid->columns) {
		column->x = x;
		x += column->width ? column->width + GAP : 0;
	}
}

size_t grid_place(struct grid *grid, struct rect area)
{
	const size_t count = grid->shown.count;
	size_t lines = MAX(area.height - 1, 0);
	const bool sums_rest = grid->rows->draw_rest && lines >= REST_MINIMUM;
	const size_t needed = count + (sums_rest && grid->over_limit);
	const size_t last_top = needed > lines ? needed - lines : 0;

	grid->area = area;
	lines -= sums_rest;
	if (grid->cursor >= grid->top + lines)
		grid->top = grid->cursor + 1 - lines;
	grid->top = MIN(MIN(grid->top, grid->cursor), last_top);

	const size_t end =
		grid->top == last_top && area.height > 1 ? count : MIN(grid->top + lines, count);
	const bool summed = grid->rows->draw_rest && (int)(end - grid->top) + 1 < area.height;

	grid->hidden = (struct hidden_rows){ grid->top, summed ? 0 : grid_match_count(grid) - end };
	return end;
}

static struct pen cell_pen(const struct grid *grid, int line, const struct grid_column *column)
{
	return pen_at((struct rect){ grid->area.y, column->x, grid->area.height, column->width },
		      line);
}

static void draw_heading(const struct grid *grid, const struct grid_column *column)
{
	const bool sorted = column == grid_sort_column(grid);
	const bool falling = (column->sort == SORT_FIGURE) != grid->order.reversed;
	struct pen pen = cell_pen(grid, 0, column);

	if (pen_remaining(&pen) <= 0)
		return;
	if (column->right)
		pen_take(&pen, pen_remaining(&pen) - text_columns(column->title));
	pen_text(&pen, sorted ? STYLE_STRONG : STYLE_FAINT, column->title);
	pen.end++;
	if (sorted)
		pen_text(&pen, STYLE_STRONG, falling ? glyphs->descending : glyphs->ascending);
}

static void draw_row(const struct grid *grid, size_t position, bool selected)
{
	const int line = 1 + (int)(position - grid->top);
	struct pen pen = pen_at(grid->area, line);

	if (selected)
		pen_fill(&pen, STYLE_SELECTED, " ");
	array_each(column, &grid->columns) {
		pen = cell_pen(grid, line, column);
		pen.selected = selected;
		if (column->width)
			grid->rows->draw(grid, grid->shown.items[position], column, &pen);
	}
}

void grid_draw(struct grid *grid, struct rect area, bool focused)
{
	const size_t end = grid_place(grid, area);

	fit_columns(grid);
	for (size_t position = grid->top; position < end; position++)
		draw_row(grid, position, focused && position == grid->cursor);
	array_each(column, &grid->columns) {
		struct pen pen = cell_pen(grid, 1 + (int)(end - grid->top), column);

		draw_heading(grid, column);
		if (end < grid_match_count(grid) && grid->rows->draw_rest &&
		    pen_remaining(&pen) > 0)
			grid->rows->draw_rest(grid, end, column, &pen);
	}
}

bool grid_click(struct grid *grid, int y, int x)
{
	if (!rect_contains(grid->area, y, x))
		return false;
	if (y > grid->area.y) {
		const size_t position = grid->top + (y - grid->area.y - 1);

		if (position < grid->shown.count)
			grid_select(grid, (ptrdiff_t)position);
		return position < grid->shown.count;
	}
	array_each(column, &grid->columns) {
		if (!column->width || column->sort == SORT_NEVER || x < column->x ||
		    x > column->x + column->width)
			continue;
		if (column == grid_sort_column(grid))
			grid_reverse(grid);
		else
			grid_sort_by(grid, column->title);
	}
	return false;
}
