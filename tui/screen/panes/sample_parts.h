/* What the files of the pane of samples share. */
#pragma once

#include "tui/reports/columns.h"
#include "tui/screen/panes/samples.h"

enum role {
	ROLE_FIGURE, /* these two have a struct column as data */
	ROLE_TEXT,
	ROLE_TREND,
	ROLE_CHANGE,
	ROLE_BEFORE,
};

/* One of its rows. Either row or match is set. */
struct sample_entry {
	const struct table *table;
	const struct row *row;
	const struct change *change; /* or NULL */
	const struct name_match *match;
};

struct sample_entry sample_pane_entry(const struct sample_pane *pane, size_t row);
void sample_pane_choose_columns(struct sample_pane *pane);
extern const struct grid_rows sample_rows;
extern const struct column process_column, cgroup_column;
