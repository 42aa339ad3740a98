#include "core/query/call_path.h"

void call_path_set(struct call_path *path, const struct calltree *tree, uint32_t node)
{
	const struct call_node *nodes = tree->nodes.items;
	size_t depth = 0;

	for (uint32_t at = node; at; at = nodes[at].parent)
		depth++;
	path->steps.count = 0;
	array_extend(&path->steps, depth);
	for (const struct call_node *at = &nodes[node]; depth; at = &nodes[at->parent])
		path->steps.items[--depth] =
			(struct call_step){ at->key, at->provisional,
					    at->kind == CALL_FUNCTION &&
						    at->function.kind == FUNCTION_LOADING };
}

struct node_list {
	ARRAY(uint32_t) all;
};

static bool is_step(const struct call_node *node, const struct call_step *step)
{
	return node->key == step->key || (step->loading && node->kind == CALL_FUNCTION &&
					  dso_match_id(node->function.dso) == step->key);
}

/* Replaces the nodes with all those that the step may lead to from them. */
static void take_step(struct calltree *tree, struct node_list *nodes, const struct call_step *step)
{
	struct node_list from = *nodes;

	*nodes = (struct node_list){};
	for (size_t i = 0; i < from.all.count; i++) {
		calltree_expand(tree, from.all.items[i]);

		const struct call_node *parent = &tree->nodes.items[from.all.items[i]];

		for (uint32_t child = parent->first_child;
		     child < parent->first_child + parent->child_count; child++) {
			if (is_step(&tree->nodes.items[child], step))
				array_push(&nodes->all, child);
			else if (step->provisional && tree->nodes.items[child].inlined_weight)
				array_push(&from.all, child);
		}
	}
	array_free(&from.all);
}

static uint32_t heaviest_of(const struct calltree *tree, const struct node_list *nodes)
{
	uint32_t heaviest = nodes->all.items[0];

	array_each(node, &nodes->all)
		if (tree->nodes.items[*node].total.weight >
		    tree->nodes.items[heaviest].total.weight)
			heaviest = *node;
	return heaviest;
}

bool call_path_follow(struct call_path *path, struct calltree *tree, uint32_t *node)
{
	struct node_list nodes = {};

	*node = 0;
	array_push(&nodes.all, 0);
	for (size_t i = 0; nodes.all.count && i < path->steps.count; i++) {
		take_step(tree, &nodes, &path->steps.items[i]);
		if (nodes.all.count)
			*node = heaviest_of(tree, &nodes);
	}

	const bool found = nodes.all.count;

	if (found)
		call_path_set(path, tree, *node);
	array_free(&nodes.all);
	return found;
}
