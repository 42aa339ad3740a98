/* A pane of samples summed by some keys: symbols, DSOs, processes, a function's callers. */
#pragma once

#include "core/query/baseline.h"
#include "tui/screen/panes/pane.h"
#include "tui/screen/panes/trends.h"

/* The demangled names of a table's rows, for filtering and sorting by them at every refresh. */
struct name_cache {
	struct idmap by_id;
	ARRAY(const char *) of_row; /* for the table's first rows, as far as it has come */
};

/* By the threads' short_lived id: how many processes a row sums, and a thread with their name. */
struct short_lived_sums {
	struct idmap counts, named;
};

struct sample_pane {
	struct grid grid;
	struct profile *profile;
	struct pane_spec spec;
	const struct function *relative; /* what the spec's relation is to */
	uint64_t generation;
	unsigned baseline_changes; /* the period's, when its order was last decided */

	/* Its rows are the table's, then those that have vanished, the inlined and the unsampled.
	 */
	struct table table, before;
	struct comparison comparison; /* empty without a baseline */
	struct table
		inlined; /* the inlined functions that a filter on symbols finds in the stacks */
	ARRAY(struct name_match) unsampled;
	/* Processes have these in place of the last two, while the signals sort or filter them. */
	ARRAY(const struct signal_row *) quiet;
	struct short_lived_sums sums[2]; /* of the table, and of the one before */
	char looked_up[FILTER_SIZE];

	struct name_cache names; /* while the grid needs them all */
	size_t idle_threads;	 /* that a pane of waits folds into one line */
	struct trends trends;
	char *top_process;	  /* the process that runs one row the most, as text */
	uint64_t top_process_row; /* that row's id */
};

void sample_pane_deinit(struct sample_pane *pane);
void sample_pane_copy_order(struct sample_pane *pane, const struct sample_pane *from);
/*
 * A zeroed pane is ready for this, which must come before the rest. Long work is done a slice per
 * frame: it sets *work_pending if more is left, and does none while that is set.
 */
void sample_pane_update(struct sample_pane *pane, struct profile *profile,
			const struct pane_spec *spec, bool typing, bool *work_pending);
void sample_pane_draw(struct sample_pane *pane, struct rect area, bool focused);
bool sample_pane_get_selected(const struct sample_pane *pane, struct selected_row *selected);
/* The selected row's name for the breadcrumb, to be freed. */
char *sample_pane_label(const struct sample_pane *pane);
void sample_pane_describe(struct sample_pane *pane, struct description *description);
