/*
 * Where a flame graph's boxes go. A chain of calls that hardly branches is folded into one box,
 * if it would take the room of what lies below it.
 */
#pragma once

#include "core/query/calltree.h"

/* A node that is at least a column wide. Links are indices of boxes, or NO_INDEX. */
struct flame_box {
	uint64_t id; /* of its whole path */
	uint32_t node;
	uint32_t parent, widest; /* its caller, and its widest callee */
	int x, width;
	int row;
	uint32_t shown_as; /* itself, or the first box of the fold that holds it */
	uint32_t folded;   /* in that first box: how many the fold holds. They go on by widest */
	int depth, reach;  /* unfolded: its own row, and the last that is worth seeing below it */
	int narrow_depth; /* how many in a row, down to itself, are too narrow to be worth seeing */
	bool branches;	  /* it or a box below has two callees that are worth seeing */
	bool stray;	  /* it branches off inside a fold */
};

struct flame_layout {
	ARRAY(struct flame_box) boxes; /* by depth, then from the left */
	int rows;
	uint32_t folded; /* frames in all folds */

	/* These outlast the tree. */
	bool unfolded;	       /* all of it */
	struct idmap revealed; /* the ids of the boxes that must not be folded */
	struct idmap earlier;  /* by id: what the last layout decided */
	int width, height;
};

/*
 * The root and its callers take the whole width. Neither it nor the kept node, which may be
 * NO_INDEX, is folded. Expands the nodes that get a box.
 */
void flame_layout_renew(struct flame_layout *layout, struct calltree *tree, uint32_t root,
			uint32_t kept, int width, int height);
void flame_layout_deinit(struct flame_layout *layout);

/* These two take effect at the next renewal. */
void flame_layout_unfold(struct flame_layout *layout, const struct flame_box *fold);
/* Unfolds everything; or, if nothing is folded, folds all that can be. */
void flame_layout_toggle_folds(struct flame_layout *layout);

/* These give NULL where there is none. The first two may give a box that is inside a fold. */
const struct flame_box *flame_box_of(const struct flame_layout *layout, uint32_t node);
const struct flame_box *flame_box_next_folded(const struct flame_layout *layout,
					      const struct flame_box *box);
const struct flame_box *flame_box_at(const struct flame_layout *layout, int row, int x);
const struct flame_box *flame_box_above(const struct flame_layout *layout,
					const struct flame_box *box);
const struct flame_box *flame_box_below(const struct flame_layout *layout,
					const struct flame_box *box);
/* The next one to the left (-1) or right (1), in the same row. */
const struct flame_box *flame_box_beside(const struct flame_layout *layout,
					 const struct flame_box *box, int step);

static inline const struct flame_box *flame_box_shown(const struct flame_layout *layout,
						      const struct flame_box *box)
{
	return &layout->boxes.items[box->shown_as];
}
