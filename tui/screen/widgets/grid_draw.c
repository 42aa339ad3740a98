/* Where a grid's columns and rows fall on the screen. */
#include "tui/screen/widgets/grid.h"

#include <limits.h>

enum {
	GAP = 2,	 /* between columns; a heading's sort mark lies in it */
	REST_MINIMUM = 4 /* lines, below which none is spent on the rows that do not fit */
};

static int least_width(const struct grid_column *column)
{
	return MAX(column->least, text_columns(column->title));
}

/* The most important column that has not been tried. The one that sorts is never dropped. */
static struct grid_column *next_to_fit(struct grid *grid)
{
	const struct grid_column *sorted = grid_sort_column(grid);
	struct grid_column *best = NULL;

	array_each(column, &grid->columns)
		if (column->width < 0 &&
		    (!best || column == sorted ||
		     (best != sorted && column->importance > best->importance)))
			best = column;
	return best;
}

static void share_out(struct grid *grid, int spare)
{
	for (int before = INT_MAX; spare && spare < before;) {
		before = spare;
		array_each(column, &grid->columns) {
			if (!column->width)
				continue;

			const int wanted = column->most ? column->most - column->width : INT_MAX;
			const int given = CLAMP(MIN(column->growth, wanted), 0, spare);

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
		const int wanted = least_width(column), room = MAX(spare - GAP, 0);

		/* However narrow the screen, a figure and its name are both there. */
		column->width = wanted <= room ? wanted : fitted < 2 ? room : 0;
		spare -= column->width ? column->width + GAP : 0;
		fitted++;
	}
	share_out(grid, spare);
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
	const size_t needed = count + (sums_rest && grid->beyond);
	const size_t last_top = needed > lines ? needed - lines : 0;

	grid->area = area;
	lines -= sums_rest;
	if (grid->cursor >= grid->top + lines)
		grid->top = grid->cursor + 1 - lines;
	grid->top = MIN(MIN(grid->top, grid->cursor), last_top);
	return grid->top == last_top && area.height > 1 ? count : MIN(grid->top + lines, count);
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

	if (pen_room(&pen) <= 0)
		return;
	if (column->right)
		pen_take(&pen, pen_room(&pen) - text_columns(column->title));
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
		if (end < grid_match_count(grid) && grid->rows->draw_rest && pen_room(&pen) > 0)
			grid->rows->draw_rest(grid, end, column, &pen);
	}
}

bool grid_click(struct grid *grid, int y, int x)
{
	if (!rect_holds(grid->area, y, x))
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
