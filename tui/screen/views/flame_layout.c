#include "tui/screen/views/flame_layout.h"

static void add_callees(struct flame_layout *layout, const struct calltree *tree,
			struct flame_box parent)
{
	const struct call_node *nodes = tree->nodes.items;
	const double scale = parent.width / (double)MAX(nodes[parent.node].total.weight, 1);
	double reached = 0;
	int x = 0;

	for (uint32_t node = nodes[parent.node].first_child; node != NO_INDEX;
	     node = nodes[node].next_sibling) {
		const double exact = (double)nodes[node].total.weight * scale;

		/* Rounding each end, not each width, keeps errors from adding up. */
		reached += exact;

		const int end = MIN((int)(reached + 0.5), parent.width);

		if (end > x && exact >= 0.5)
			array_push(&layout->boxes, (struct flame_box){ node, parent.depth + 1,
								       parent.x + x, end - x });
		x = end;
	}
}

void flame_lay_out(struct flame_layout *layout, const struct calltree *tree, uint32_t root,
		   int width)
{
	const struct call_node *nodes = tree->nodes.items;
	const int root_depth = (int)nodes[root].depth;

	layout->boxes.count = 0;

	struct flame_box *path = array_extend(&layout->boxes, root_depth + 1);

	for (uint32_t node = root; node != NO_INDEX; node = nodes[node].parent)
		path[nodes[node].depth] =
			(struct flame_box){ node, (int)nodes[node].depth, 0, width };
	for (size_t i = root_depth; i < layout->boxes.count; i++)
		add_callees(layout, tree, layout->boxes.items[i]);
}

const struct flame_box *flame_box_of(const struct flame_layout *layout, uint32_t node)
{
	array_each(box, &layout->boxes)
		if (box->node == node)
			return box;
	return NULL;
}

const struct flame_box *flame_box_at(const struct flame_layout *layout, int depth, int x)
{
	array_each(box, &layout->boxes)
		if (box->depth == depth && x >= box->x && x < box->x + box->width)
			return box;
	return NULL;
}

const struct flame_box *flame_widest_callee(const struct flame_layout *layout,
					    const struct flame_box *box)
{
	const struct flame_box *widest = NULL;

	array_each(other, &layout->boxes)
		if (other->depth == box->depth + 1 && other->x >= box->x &&
		    other->x < box->x + box->width && (!widest || other->width > widest->width))
			widest = other;
	return widest;
}

const struct flame_box *flame_neighbour(const struct flame_layout *layout,
					const struct flame_box *box, int step)
{
	const size_t index = box - layout->boxes.items + step;

	return index < layout->boxes.count && layout->boxes.items[index].depth == box->depth
		       ? &layout->boxes.items[index]
		       : NULL;
}
