/* The pane of counters and metrics, for each group of CPUs or for each thread. */
#pragma once

#include "tui/reports/counter_rows.h"
#include "tui/screen/panes/pane.h"
#include "tui/screen/widgets/heatmap.h"

struct counter_pane {
	struct grid grid;
	struct heatmap map;
	bool as_map;
	const struct profile *profile;
	enum grouping grouping;
	uint64_t generation; /* 0 after a change of grouping */

	struct counter_rows groups;
	double largest_share;	   /* 0 if no sample has a known group */
	struct stringset measured; /* the figures that have ever had a value */
};

void counter_pane_deinit(struct counter_pane *pane);
void counter_pane_regroup(struct counter_pane *pane, int step);
/* Must come before those below. */
void counter_pane_update(struct counter_pane *pane, const struct profile *profile);
/* Chooses between a table and a heat map, and returns the height that it needs. */
int counter_pane_fit(struct counter_pane *pane, int width, int max_height);
void counter_pane_draw(struct counter_pane *pane, struct rect area, bool focused);
void counter_pane_move(struct counter_pane *pane, enum motion motion);
bool counter_pane_click(struct counter_pane *pane, int y, int x);
/* NULL if there are no rows. */
const struct aggregate_row *counter_pane_selected(const struct counter_pane *pane);
bool counter_pane_get_selected(const struct counter_pane *pane, struct selected_row *selected);
void counter_pane_describe(const struct counter_pane *pane, struct description *description);
