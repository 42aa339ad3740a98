#include "tui/screen/widgets/heatmap.h"

#include "core/base/numbers.h"

#include <math.h>

enum {
	FIGURED_WIDTH = 5, /* a level, three digits and a gap */
	ROUND_COUNT = 8,   /* lines of 8, 16 or 24 cells keep a machine's structure in sight */
};

static int try_cells(struct heatmap *map, int width, int cell_width)
{
	const bool labelled = cell_width > FIGURED_WIDTH;

	map->cell_width = cell_width;
	map->margin = labelled || width < 4 * map->label_width ? 0 : map->label_width + 2;
	map->per_line = MAX((width - map->margin) / cell_width, 1);
	if (map->per_line > ROUND_COUNT)
		map->per_line -= map->per_line % ROUND_COUNT;
	return (int)howmany(map->grid->shown.count, map->per_line);
}

int heatmap_fit(struct heatmap *map, int width, int max_lines)
{
	const int widths[] = { map->label_width + FIGURED_WIDTH + 3, FIGURED_WIDTH, 3, 2, 1 };
	int lines = 0;

	for (size_t i = 0; i < COUNT_OF(widths); i++) {
		lines = try_cells(map, rect_inset((struct rect){ .width = width }).width,
				  widths[i]);
		if (lines <= max_lines)
			break;
	}
	return MIN(lines, max_lines);
}

static void draw_cell(const struct heatmap *map, struct heat_cell cell, struct pen *pen)
{
	const bool known = !isnan(cell.percent);
	const double load = cell.percent / map->full;

	if (map->cell_width > FIGURED_WIDTH) {
		struct pen label = pen_take(pen, map->label_width + 1);

		pen_text(&label, STYLE_FAINT, cell.label);
		pen_fill(&label, STYLE_FAINT, " ");
	}
	if (map->cell_width >= FIGURED_WIDTH) {
		pen_printf(pen, known ? STYLE_PLAIN : STYLE_FAINT, "%3.3s",
			   number_fixed(MIN(999, cell.percent), 0).text);
		pen->end = MIN(pen->end, pen->x + 1);
	} else {
		pen->end -= map->cell_width > 1;
	}
	pen_fill(pen, known ? style_of_load(load) : STYLE_FAINT,
		 known				   ? glyph_of_level(load)
		 : map->cell_width < FIGURED_WIDTH ? "?"
						   : " ");
}

void heatmap_draw(struct heatmap *map, struct rect area, bool focused)
{
	const struct grid *grid = map->grid;
	const int cursor_line = (int)grid->cursor / map->per_line;
	const int lines = (int)howmany(grid->shown.count, map->per_line);

	map->area = rect_inset(area);
	map->top = CLAMP(MIN(map->top, lines - area.height), MAX(cursor_line - area.height + 1, 0),
			 cursor_line);
	map->hidden = (struct hidden_rows){
		(size_t)map->top * map->per_line,
		grid->shown.count -
			MIN(grid->shown.count, (size_t)(map->top + area.height) * map->per_line),
	};
	for (int line = 0; line < area.height; line++) {
		struct pen pen = pen_at(map->area, line);
		struct pen margin = pen_take(&pen, map->margin);
		const size_t first = (size_t)(map->top + line) * map->per_line;

		for (size_t i = first; i < MIN(first + map->per_line, grid->shown.count); i++) {
			const struct heat_cell cell = map->cell(grid, grid->shown.items[i]);
			struct pen part = pen_take(&pen, map->cell_width);

			if (i == first)
				pen_text(&margin, STYLE_FAINT, cell.label);
			part.selected = focused && i == grid->cursor;
			draw_cell(map, cell, &part);
		}
	}
}

void heatmap_move(struct heatmap *map, enum motion motion)
{
	const ptrdiff_t line = map->per_line, page = line * map->area.height;
	const ptrdiff_t all = (ptrdiff_t)map->grid->shown.count;

	grid_select(map->grid,
		    (ptrdiff_t)map->grid->cursor + motion_distance(motion, line, page, all));
}

bool heatmap_click(struct heatmap *map, int y, int x)
{
	const int offset = x - map->area.x - map->margin;

	if (!rect_contains(map->area, y, x) || offset < 0 ||
	    offset >= map->per_line * map->cell_width)
		return false;

	const ptrdiff_t position =
		(map->top + y - map->area.y) * map->per_line + offset / map->cell_width;

	if ((size_t)position >= map->grid->shown.count)
		return false;
	grid_select(map->grid, position);
	return true;
}
