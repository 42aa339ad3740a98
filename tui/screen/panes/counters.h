/* The pane of counters and metrics, for each group of CPUs or for each thread. */
#pragma once

#include "tui/screen/app.h"
#include "tui/screen/widgets/heatmap.h"

struct counter_pane {
	struct grid grid;
	struct heatmap map;
	bool as_map;
	const struct app *app;
	enum grouping grouping;
	uint64_t version; /* 0 after a change of grouping */

	struct tally tally;
	struct table samples;		  /* by the same groups */
	double largest_share;		  /* 0 if no samples tell their group */
	ARRAY(const struct row *) joined; /* for each of the tally's rows; NULL with no samples */
};

void counter_pane_deinit(struct counter_pane *pane);
void counter_pane_regroup(struct counter_pane *pane, int step);
/* Must come before those below. */
void counter_pane_update(struct counter_pane *pane, struct app *app);
/* Chooses between a table and a heat map, and returns the height that it needs. */
int counter_pane_fit(struct counter_pane *pane, int width, int most_height);
void counter_pane_draw(struct counter_pane *pane, struct rect area, bool focused);
void counter_pane_move(struct counter_pane *pane, enum motion motion);
bool counter_pane_click(struct counter_pane *pane, int y, int x);
/* NULL if there are no rows. */
const struct tally_row *counter_pane_selected(const struct counter_pane *pane);
bool counter_pane_pick(const struct counter_pane *pane, struct pick *pick);
void counter_pane_describe(const struct counter_pane *pane, struct description *description);

/* Between the files of this pane. */

/* Whether the scope leaves out work that the counters cannot. */
bool counters_exceed_scope(const struct counter_pane *pane);
void counter_pane_choose_columns(struct counter_pane *pane);
/* The column that the heat map shows. */
const struct grid_column *counter_heat_column(const struct grid *grid);
struct heat_cell counter_heat_cell(const struct grid *grid, size_t row);
bool counter_row_is_estimated(const struct counter_pane *pane, size_t row);
extern const struct grid_rows counter_rows;
