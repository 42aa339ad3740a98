/* The columns of the panes of processes and of cgroups, most of which come from the signals. */
#pragma once

#include "tui/screen/panes/sample_cells.h"

#define MEMORY_TITLE "memory"

static inline bool lists_processes(const struct sample_pane *pane)
{
	return pane->spec.keys == KEY_BIT(KEY_PID);
}

/* Adds those of the pane's, if it has any. Each has the type COLUMN_SIGNAL. */
void signal_columns_add(struct sample_pane *pane);
/* Shares out a pane of that width. */
void signal_columns_fit(struct grid *grid, int width);
double signal_cell_figure(const struct sample_pane *pane, const struct sample_entry *entry,
			  const struct grid_column *column);
char *signal_cell_text(const struct sample_pane *pane, const struct sample_entry *entry,
		       const struct grid_column *column);
void signal_cell_draw(const struct sample_pane *pane, const struct sample_entry *entry,
		      const struct grid_column *column, struct pen *pen);
