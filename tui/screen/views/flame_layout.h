/* Where the nodes of a call tree fall in a flame graph of some width. */
#pragma once

#include "core/query/calltree.h"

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
