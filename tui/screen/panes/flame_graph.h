/* The content of a flame graph: its call tree, its boxes, and their names, figures and colours. */
#pragma once

#include "core/query/baseline.h"
#include "core/query/calltree.h"
#include "tui/screen/panes/pane.h"

struct flame_box {
	uint32_t node;
	int depth, x, width;
};

/* By depth, then from the left. Nodes that are narrower than a column have none. */
struct flame_layout {
	ARRAY(struct flame_box) boxes;
};

/* The root and its ancestors take the whole width. Replaces what the layout held. */
void flame_lay_out(struct flame_layout *layout, const struct calltree *tree, uint32_t root,
		   int width);
/* Each gives NULL where there is none. */
const struct flame_box *flame_box_of(const struct flame_layout *layout, uint32_t node);
const struct flame_box *flame_box_at(const struct flame_layout *layout, int depth, int x);
const struct flame_box *flame_widest_callee(const struct flame_layout *layout,
					    const struct flame_box *box);
/* The next one to the left (-1) or right (1), at the same depth. */
const struct flame_box *flame_neighbour(const struct flame_layout *layout,
					const struct flame_box *box, int step);

struct flame_data {
	const struct profile *profile;
	struct calltree tree, before; /* each has no nodes if there is nothing to show */
	struct table totals_before;
	enum measure measure;
	char searched[FILTER_SIZE];
	ARRAY(bool) matches; /* for each node, during a search */
	uint64_t matched_weight;
};

/* A zeroed one is ready for this. */
void flame_data_renew(struct flame_data *data, const struct profile *profile);
void flame_data_deinit(struct flame_data *data);
void flame_data_search(struct flame_data *data, const char *text);
/* For the title: what the colours mean, or how much matches. To be freed. */
char *flame_data_remark(const struct flame_data *data);

bool flame_node_matches(const struct flame_data *data, uint32_t node);
/* To be freed. */
char *flame_node_text(const struct flame_data *data, const struct call_node *node);
void flame_paint(const struct flame_data *data, uint32_t index, bool selected, struct pen *pen);
void flame_describe(const struct flame_data *data, const struct call_node *node,
		    struct description *description);
