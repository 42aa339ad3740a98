/* A pane of samples summed by some keys: symbols, DSOs, processes, a function's callers. */
#pragma once

#include "core/query/baseline.h"
#include "tui/screen/app.h"
#include "tui/screen/panes/name_cache.h"
#include "tui/screen/panes/trends.h"

struct pane_kind {
	const char *title;
	unsigned keys;
	enum relation relation;
	struct key_list shown; /* the keys' columns and any that follow from them, the name first */
};

struct sample_pane {
	struct grid grid;
	const struct app *app;
	struct pane_kind kind;
	const struct function *relative; /* what the kind's relation is to */
	uint64_t version;
	unsigned baseline_changes; /* the period's, when its order was last decided */

	/* Its rows are the table's, then those that have vanished, then the unsampled. */
	struct table table, before;
	struct comparison comparison; /* empty without a baseline */
	ARRAY(struct name_match) unsampled;
	char looked_up[FILTER_SIZE];

	struct name_cache names; /* while the grid needs them all */
	struct trends trends;
	char *whereabouts; /* the process that runs the row with the next id */
	uint64_t whereabouts_id;
};

void sample_pane_deinit(struct sample_pane *pane);
void sample_pane_copy_order(struct sample_pane *pane, const struct sample_pane *from);
/* A zeroed pane is ready for this, which must come before the rest. */
void sample_pane_update(struct sample_pane *pane, struct app *app, const struct pane_kind *kind);
void sample_pane_draw(struct sample_pane *pane, struct app *app, struct rect area, bool focused);
bool sample_pane_pick(const struct sample_pane *pane, struct pick *pick);
/* The selected row's name for the breadcrumb, to be freed. */
char *sample_pane_label(const struct sample_pane *pane);
void sample_pane_describe(struct sample_pane *pane, struct description *description);
