/* What the files of the counter pane share. */
#pragma once

#include "core/base/text.h"
#include "tui/screen/panes/counters.h"

enum role {
	ROLE_LABEL,
	ROLE_LOAD, /* a figure with a bar */
	ROLE_FIGURE,
	ROLE_SHARE,
	ROLE_HOTTEST,
};

enum {
	LOAD_WIDTH = 4 /* the figure before a bar */
};

static inline bool figure_is_cpu_time(const struct figure *figure)
{
	return text_equal(figure->name, "user") || text_equal(figure->name, "system");
}

const struct figure *counter_figures(const struct counter_pane *pane, size_t *count);
/* As it is shown: a count is made a rate. */
struct reading counter_reading(const struct counter_pane *pane, size_t row,
			       const struct figure *figure);
/* Whether the scope leaves out work that the counters cannot. */
bool counters_exceed_scope(const struct counter_pane *pane);
void counter_pane_choose_columns(struct counter_pane *pane);
/* The column that the heat map shows. */
const struct grid_column *counter_heat_column(const struct grid *grid);
struct heat_cell counter_heat_cell(const struct grid *grid, size_t row);
bool counter_row_is_estimated(const struct counter_pane *pane, size_t row);
extern const struct grid_rows counter_cells;
