#include "tui/reports/flame_layout.h"

enum {
	FEWEST_FOLDED = 3, /* a fold takes a row itself */
	LAST_SHOWN = 5,	   /* frames at the end of a stack */
	NARROW_DEPTH =
		256, /* boxes that are not worth seeing go no deeper, until a zoom widens them */
	WORTH_SEEING = 16, /* a box of less than such a part of the width needs no room made */
};

enum decision {
	DECIDED = 1,
	CHAINED = 2, /* it went on from its caller */
	FOLDED = 4,
};

/*
 * The parts of a chain's weight that may end or branch off inside it: at one frame, and in all.
 * They depend on the last layout, so that sampling noise does not make and break folds.
 */
static const struct stray_limits {
	double at_frame, in_chain;
} if_new = { 0.05, 0.08 }, if_chained = { 0.08, 0.12 }, if_ended = { 0.02, 0.08 };

static unsigned decision_for(const struct idmap *decisions, const struct flame_box *box)
{
	const struct idmap_entry *entry = idmap_find(decisions, box->id);

	return entry ? entry->number : 0;
}

static void add_box(struct flame_layout *layout, const struct calltree *tree, uint32_t parent,
		    uint32_t node, int x, int width)
{
	const uint32_t index = layout->boxes.count;
	struct flame_box box = { 0, node, parent, NO_INDEX, x, width, .shown_as = index };

	if (parent != NO_INDEX) {
		struct flame_box *above = &layout->boxes.items[parent];

		box.id = hash_mix(above->id, tree->nodes.items[node].key);
		box.depth = above->depth + 1;
		box.narrow_depth =
			width * WORTH_SEEING < layout->width ? above->narrow_depth + 1 : 0;
		if (above->widest == NO_INDEX || width > layout->boxes.items[above->widest].width)
			above->widest = index;
	}
	array_push(&layout->boxes, box);
}

static void add_callees(struct flame_layout *layout, struct calltree *tree, uint32_t index)
{
	const struct flame_box box = layout->boxes.items[index];

	calltree_expand(tree, box.node);

	const struct call_node *nodes = tree->nodes.items, *parent = &nodes[box.node];
	const double scale = box.width / (double)MAX(parent->total.weight, 1);
	double reached = 0;
	int x = 0;

	for (uint32_t i = 0; i < parent->child_count; i++) {
		const double exact = (double)nodes[parent->first_child + i].total.weight * scale;

		/* Rounding each end, not each width, keeps errors from adding up. */
		reached += exact;

		const int end = MIN((int)(reached + 0.5), box.width);

		if (end > x && exact >= 0.5)
			add_box(layout, tree, index, parent->first_child + i, box.x + x, end - x);
		x = end;
	}
}

/* Returns the root's box. */
static uint32_t add_boxes(struct flame_layout *layout, struct calltree *tree, uint32_t root)
{
	ARRAY(uint32_t) callers = {};

	for (uint32_t node = root; node != NO_INDEX; node = tree->nodes.items[node].parent)
		array_push(&callers, node);
	while (callers.count)
		add_box(layout, tree, layout->boxes.count ? layout->boxes.count - 1 : NO_INDEX,
			callers.items[--callers.count], 0, layout->width);
	array_free(&callers);

	const uint32_t root_box = layout->boxes.count - 1;

	for (uint32_t i = root_box; i < layout->boxes.count; i++)
		if (layout->boxes.items[i].narrow_depth < NARROW_DEPTH)
			add_callees(layout, tree, i);
	for (size_t i = layout->boxes.count; --i;) {
		struct flame_box *box = &layout->boxes.items[i];
		struct flame_box *parent = &layout->boxes.items[box->parent];

		if (box->narrow_depth)
			continue;
		box->reach = MAX(box->reach, box->depth);
		parent->branches |= box->branches || parent->reach;
		parent->reach = MAX(parent->reach, box->reach);
	}
	return root_box;
}

struct folding {
	struct flame_layout *layout;
	const struct call_node *nodes;
	uint32_t root;	      /* its box */
	bool *needed;	      /* for each box: the chain above it must end there */
	struct idmap earlier; /* the layout's own holds the new decisions */
};

/* Callers of the root are drawn as if all of their weight went to it. */
static double weight_of(const struct folding *folding, uint32_t box)
{
	return (double)folding->nodes[folding->layout->boxes.items[MAX(box, folding->root)].node]
		.total.weight;
}

static bool goes_on(const struct folding *folding, uint32_t head, uint32_t last)
{
	const struct flame_box *boxes = folding->layout->boxes.items;
	const uint32_t next = boxes[last].widest;

	if (next == NO_INDEX || folding->nodes[boxes[next].node].kind != CALL_FUNCTION ||
	    (last != head && folding->needed[last]))
		return false;

	const unsigned earlier = decision_for(&folding->earlier, &boxes[next]);
	const struct stray_limits limits = !earlier	       ? if_new
					   : earlier & CHAINED ? if_chained
							       : if_ended;
	const double whole = weight_of(folding, head), left = weight_of(folding, next);
	const double half_column = weight_of(folding, folding->root) / folding->layout->width / 2;

	return whole - left <= half_column ||
	       (weight_of(folding, last) - left <= limits.at_frame * whole &&
		whole - left <= limits.in_chain * whole);
}

static bool was_folded(const struct folding *folding, uint32_t box)
{
	return decision_for(&folding->earlier, &folding->layout->boxes.items[box]) & FOLDED;
}

/* A chain's first and last box stay. Those between are folded. */
static void fold_chain(struct folding *folding, uint32_t head)
{
	struct flame_layout *layout = folding->layout;
	struct flame_box *boxes = layout->boxes.items;
	const uint32_t first = boxes[head].widest;
	bool had_fold = false;
	uint32_t last = head;

	while (goes_on(folding, head, last)) {
		last = boxes[last].widest;
		had_fold |= was_folded(folding, last);
		idmap_put(&layout->earlier, boxes[last].id)->number = DECIDED | CHAINED;
	}

	const int reach = MAX(boxes[last].reach, boxes[last].depth);
	const bool overflows =
		boxes[head].row + boxes[last].reach - boxes[head].depth >= layout->height;

	const bool branches = boxes[last].branches;
	const int last_shown = branches ? LAST_SHOWN : MAX(layout->height / 2, LAST_SHOWN);

	/* Where little lies below the chain, its end is what one came to see. */
	while (last != head && boxes[last].depth > reach - last_shown + 1 &&
	       !was_folded(folding, boxes[last].parent))
		last = boxes[last].parent;

	const int count = boxes[last].depth - boxes[head].depth - 1;
	const bool is_long = count > (branches ? layout->height / 3 : layout->height);

	if (count < FEWEST_FOLDED || !(had_fold || overflows || is_long))
		return;
	boxes[first].folded = count;
	for (uint32_t at = first; at != last; at = boxes[at].widest) {
		boxes[at].shown_as = first;
		idmap_put(&layout->earlier, boxes[at].id)->number |= FOLDED;
	}
	layout->folded += count;
}

/* A box that must show keeps the frame at which its path leaves each chain too. */
static bool *find_needed(const struct flame_layout *layout)
{
	bool *needed = mem_alloc(layout->boxes.count, sizeof(*needed));
	autofree bool *on_path = mem_alloc(layout->boxes.count, sizeof(*on_path));

	for (size_t i = layout->boxes.count; --i;) {
		const struct flame_box *box = &layout->boxes.items[i];

		needed[i] |= idmap_find(&layout->revealed, box->id) != NULL;
		if (needed[i] || on_path[i]) {
			on_path[box->parent] = true;
			needed[box->parent] |= layout->boxes.items[box->parent].widest != i;
		}
	}
	return needed;
}

static void reveal(struct flame_layout *layout, const struct flame_box *box)
{
	if (box)
		idmap_put(&layout->revealed, box->id);
}

static void assign_rows(struct flame_layout *layout, const struct calltree *tree, uint32_t root)
{
	autofree bool *needed = find_needed(layout);
	struct folding folding = { layout, tree->nodes.items, root, needed, layout->earlier };

	layout->earlier = (struct idmap){};
	for (uint32_t i = 1; i < layout->boxes.count; i++) {
		struct flame_box *box = &layout->boxes.items[i];
		const struct flame_box *parent = &layout->boxes.items[box->parent];
		const bool in_fold = parent->shown_as != box->parent || parent->folded;

		/* What branches off inside a fold is hidden with it. */
		if (in_fold && (parent->widest != i || parent->stray)) {
			box->shown_as = parent->shown_as;
			box->stray = true;
		}
		box->row = parent->row + (box->shown_as == i);
		layout->rows = MAX(layout->rows, box->row + 1);
		if (layout->unfolded || box->stray)
			continue;

		struct idmap_entry *decision = idmap_put(&layout->earlier, box->id);
		const bool is_head =
			!(decision->number & CHAINED) || (needed[i] && box->shown_as == i);

		decision->number |= DECIDED;
		if (is_head)
			fold_chain(&folding, i);
	}
	idmap_deinit(&folding.earlier);
}

void flame_layout_renew(struct flame_layout *layout, struct calltree *tree, uint32_t root,
			uint32_t kept, int width, int height)
{
	layout->boxes.count = layout->folded = 0;
	layout->rows = 1;
	layout->width = width;
	layout->height = height;
	if (root == NO_INDEX || width <= 0)
		return;

	const uint32_t root_box = add_boxes(layout, tree, root);

	reveal(layout, &layout->boxes.items[root_box]);
	reveal(layout, flame_box_of(layout, kept));
	assign_rows(layout, tree, root_box);
}

void flame_layout_deinit(struct flame_layout *layout)
{
	array_free(&layout->boxes);
	idmap_deinit(&layout->revealed);
	idmap_deinit(&layout->earlier);
}

void flame_layout_unfold(struct flame_layout *layout, const struct flame_box *fold)
{
	for (const struct flame_box *box = fold; box; box = flame_box_next_folded(layout, box))
		reveal(layout, box);
}

void flame_layout_toggle_folds(struct flame_layout *layout)
{
	layout->unfolded = layout->folded;
	idmap_deinit(&layout->revealed);
}

static const struct flame_box *box_or_none(const struct flame_layout *layout, uint32_t index)
{
	return index == NO_INDEX ? NULL : &layout->boxes.items[index];
}

static bool is_shown(const struct flame_layout *layout, const struct flame_box *box)
{
	return flame_box_shown(layout, box) == box;
}

const struct flame_box *flame_box_of(const struct flame_layout *layout, uint32_t node)
{
	array_each(box, &layout->boxes)
		if (box->node == node)
			return box;
	return NULL;
}

const struct flame_box *flame_box_next_folded(const struct flame_layout *layout,
					      const struct flame_box *box)
{
	const struct flame_box *next = box_or_none(layout, box->widest);

	return next && next->shown_as == box->shown_as ? next : NULL;
}

const struct flame_box *flame_box_at(const struct flame_layout *layout, int row, int x)
{
	array_each(box, &layout->boxes)
		if (box->row == row && x >= box->x && x < box->x + box->width &&
		    is_shown(layout, box))
			return box;
	return NULL;
}

const struct flame_box *flame_box_above(const struct flame_layout *layout,
					const struct flame_box *box)
{
	const struct flame_box *parent = box_or_none(layout, box->parent);

	return parent ? flame_box_shown(layout, parent) : NULL;
}

const struct flame_box *flame_box_below(const struct flame_layout *layout,
					const struct flame_box *box)
{
	while (flame_box_next_folded(layout, box))
		box = flame_box_next_folded(layout, box);
	return box_or_none(layout, box->widest);
}

const struct flame_box *flame_box_beside(const struct flame_layout *layout,
					 const struct flame_box *box, int step)
{
	const struct flame_box *nearest = NULL;

	array_each(other, &layout->boxes)
		if (other->row == box->row && (other->x - box->x) * step > 0 &&
		    is_shown(layout, other) && (!nearest || (nearest->x - other->x) * step > 0))
			nearest = other;
	return nearest;
}
