/* A grid's rows as one cell each, for when there are too many to list. */
#pragma once

#include "tui/screen/widgets/grid.h"

struct heat_cell {
	const char *label;
	double percent; /* NAN if it was not measured */
};

struct heatmap {
	struct grid *grid; /* has the order and the selection */
	struct heat_cell (*cell)(const struct grid *grid, size_t row);
	int label_width;
	double full; /* the percentage of the hottest colour */

	int cell_width, per_line, margin, top;
	struct rect area;
	struct hidden_rows hidden;
};

/* Chooses the largest cells that fit, and returns the lines that they take. */
int heatmap_fit(struct heatmap *map, int width, int max_lines);
void heatmap_draw(struct heatmap *map, struct rect area, bool focused);
void heatmap_move(struct heatmap *map, enum motion motion);
bool heatmap_click(struct heatmap *map, int y, int x);
