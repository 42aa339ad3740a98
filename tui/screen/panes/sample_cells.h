/* The rows, columns and cells of a pane of samples. */
#pragma once

#include "tui/reports/columns.h"
#include "tui/screen/panes/samples.h"

enum sample_column_type {
	COLUMN_TEXT = 0, /* these two have a struct column as data */
	COLUMN_FIGURE,
	COLUMN_TREND,
	COLUMN_SIGNAL, /* see signal_cells.h */
	COLUMN_CHANGE, /* these two need a baseline */
	COLUMN_BEFORE,
};

/* One of its rows. One of row, match and process is set. */
struct sample_entry {
	const struct table *table;
	const struct row *row;
	const struct change *change; /* or NULL */
	const struct name_match *match;
	const struct signal_row *process; /* one that has no sample */
};

/* The column that names each row's function. */
static inline const struct column *name_column(const struct sample_pane *pane)
{
	return key_column(keys_function_key(pane->spec.keys));
}

/* The rows with samples now or at the baseline. */
static inline size_t sampled_count(const struct sample_pane *pane)
{
	return MAX(pane->table.rows.count, pane->comparison.changes.count);
}

struct sample_entry sample_pane_entry(const struct sample_pane *pane, size_t row);
void sample_pane_choose_columns(struct sample_pane *pane);

static inline size_t listed_count(const struct sample_pane *pane)
{
	return sampled_count(pane) + pane->inlined.rows.count + pane->unsampled.count;
}
