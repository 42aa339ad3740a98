/* All that panes know about particular sort keys. Any other key gets defaults. */
#pragma once

#include "tui/reports/columns.h"
#include "tui/screen/panes/pane.h"

/* A cell of text in a pane of samples. */
struct key_cell {
	const struct grid *grid;
	const struct dso *dso; /* the row's */
	const char *text;
	enum style style;
	unsigned copies;  /* if it names the row's source function: its copy_kinds */
	bool dotted;	  /* it names a runtime's function */
	const char *mark; /* tells that from others of its name; or NULL */
};

/* A narrow pane drops the earlier ones. */
enum column_priority {
	PRIORITY_TREND,
	PRIORITY_ORIGIN,
	PRIORITY_IMPLIED, /* not a key of the rows, but follows from one */
	PRIORITY_SPARE,	  /* a signal that shows nothing of note */
	PRIORITY_HOTTEST,
	PRIORITY_DETAIL,
	PRIORITY_CHILDREN,
	PRIORITY_BEFORE,
	PRIORITY_NOTABLE,
	PRIORITY_KEY, /* without it, rows may look alike */
	PRIORITY_LOAD,
	PRIORITY_CHANGE,
	PRIORITY_SHARE,
	PRIORITY_NAME,
};

/* Adds the columns of text for a pane's query. Each has the type 0, and a struct column as data. */
void keys_add_columns(struct grid *grid, const struct pane_spec *spec, const struct query *query,
		      const struct labels *labels);
void keys_draw_cell(const struct column *column, const struct key_cell *cell, struct pen *pen);
/* Narrows the selection by the row's value for each key that a scope can express. */
void keys_narrow(struct selected_row *selected, const struct row *row, unsigned keys);
/* The row's name in the breadcrumb, to be freed. */
char *keys_label(const struct profile *profile, const struct row *row, unsigned keys);
/* Returns true where the caller should give the row's top process as the details. */
bool keys_describe(const struct profile *profile, const struct pane_spec *spec,
		   const struct row *row, struct description *description);
