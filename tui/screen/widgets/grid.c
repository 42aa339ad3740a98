/* A grid's order and selection. */
#include "tui/screen/widgets/grid.h"

#include "core/base/text.h"

#include <math.h>

void grid_deinit(struct grid *grid)
{
	array_free(&grid->columns);
	array_free(&grid->shown);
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
		autofree char *text = column->searched ? grid->rows->text(grid, row, column) : NULL;

		if (text && strcasestr(text, grid->filter))
			return true;
	}
	return false;
}

struct sort_key {
	union {
		double figure;
		char *text;
	};
	uint32_t row;
};

static int compare_figures(const void *left, const void *right)
{
	const struct sort_key *a = left, *b = right;

	return COMPARE(a->figure, b->figure) ?: COMPARE(a->row, b->row);
}

static int compare_texts(const void *left, const void *right)
{
	const struct sort_key *a = left, *b = right;

	return strcmp(a->text ?: "", b->text ?: "") ?: COMPARE(a->row, b->row);
}

static void sort_by_figure(struct grid *grid, const struct grid_column *column, bool reversed,
			   struct sort_key *keys)
{
	const double sign = (column->sort == SORT_RISING) != reversed ? 1 : -1;

	for (size_t i = 0; i < grid->shown.count; i++) {
		const double figure = grid->rows->figure(grid, keys[i].row, column);

		/* What was not measured comes last either way. */
		keys[i].figure = isnan(figure) ? INFINITY : sign * figure;
	}
	qsort(keys, grid->shown.count, sizeof(*keys), compare_figures);
}

static void sort_by_text(struct grid *grid, const struct grid_column *column, struct sort_key *keys)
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
	const bool by_figure = !column->natural && column->sort != SORT_TEXT;
	const bool backwards = reversed && !by_figure;

	if (column->natural && !backwards)
		return;

	autofree struct sort_key *keys = mem_alloc(count, sizeof(*keys));

	for (size_t i = 0; i < count; i++)
		keys[i].row = grid->shown.items[i];
	if (by_figure)
		sort_by_figure(grid, column, reversed, keys);
	else if (!column->natural)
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
		    (!found || column->preferred || (column->natural && !found->preferred)))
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
	grid->beyond = grid->limit ? grid->shown.count - MIN(grid->shown.count, grid->limit) : 0;
	if (!grid->beyond)
		return;
	sort(grid, default_column(grid), false);
	grid->shown.count = grid->limit;
	array_sort(&grid->shown, compare_rows);
}

/* While its row is away the cursor stays where it was. */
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

void grid_move(struct grid *grid, enum motion motion)
{
	const ptrdiff_t page = MAX(grid->area.height - 2, 1), all = (ptrdiff_t)grid->shown.count;
	const ptrdiff_t steps[] = {
		[MOVE_UP] = -1,		 [MOVE_DOWN] = 1,     [MOVE_PAGE_UP] = -page,
		[MOVE_PAGE_DOWN] = page, [MOVE_FIRST] = -all, [MOVE_LAST] = all,
	};

	grid_select(grid, (ptrdiff_t)grid->cursor + steps[motion]);
}

const struct grid_column *grid_sort_column(const struct grid *grid)
{
	array_each(column, &grid->columns)
		if (column->sort != SORT_NEVER &&
		    strncmp(column->title, grid->order.title, sizeof(grid->order.title) - 1) == 0)
			return column;
	return default_column(grid);
}

void grid_sort_by(struct grid *grid, const char *title)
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
