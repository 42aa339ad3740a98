#include "core/query/calltree.h"

struct calltree_builder {
	struct calltree *tree;
	struct idmap match_ids;	      /* by function id */
	ARRAY(struct frame_ref) path; /* frames, the leaf first */
};

const struct call_node *calltree_find(const struct calltree *tree, uint64_t id)
{
	struct hash_probe probe = hash_probe(&tree->index, id);
	uint32_t position;

	while (hash_next(&probe, &position))
		if (tree->nodes.items[position].id == id)
			return &tree->nodes.items[position];
	return NULL;
}

/* Charges the cell to the child with that name. A new one is left for the caller to fill in. */
static struct call_node *descend(struct calltree *tree, const struct call_node *from,
				 enum call_kind kind, uint64_t name, const struct cell *cell)
{
	const uint64_t id = hash_mix(from->id, name + kind);
	struct call_node *node = (struct call_node *)calltree_find(tree, id);

	if (!node) {
		const struct call_node child = {
			id,	  kind,	    from - tree->nodes.items,
			NO_INDEX, NO_INDEX, .depth = from->depth + 1,
		};

		hash_insert(&tree->index, id, tree->nodes.count);
		array_push(&tree->nodes, child);
		node = &tree->nodes.items[tree->nodes.count - 1];
	}
	amount_add(&node->total, cell);
	return node;
}

static uint64_t match_id(struct calltree_builder *builder, const struct interval *interval,
			 struct frame_ref frame)
{
	struct idmap_entry *known =
		idmap_put(&builder->match_ids, interval_function_id(interval, frame));

	if (!known->number) {
		const struct function function = function_at(interval, frame);

		known->number = function_match_id(&function);
	}
	return known->number;
}

static void add_cell(const struct interval *interval, const struct cell *cell, void *context)
{
	struct calltree_builder *builder = context;
	struct calltree *tree = builder->tree;
	const char *comm = interval->threads.items[cell->thread].comm;
	struct call_node *node = &tree->nodes.items[0];

	amount_add(&node->total, cell);
	node = descend(tree, node, CALL_COMM, hash_text(0, comm), cell);
	node->comm = comm;
	if (cell->flags & CELL_STACK_CUT)
		node = descend(tree, node, CALL_CUT, 0, cell);
	for (struct stack_iter iter = stack_iter(interval, cell); stack_next(&iter);)
		array_push(&builder->path, stack_frame(&iter));
	while (builder->path.count) {
		const struct frame_ref frame = builder->path.items[--builder->path.count];

		node = descend(tree, node, CALL_FUNCTION, match_id(builder, interval, frame), cell);
		if (!node->function.id)
			node->function = function_at(interval, frame);
	}
	amount_add(&node->self, cell);
}

static int compare_siblings(const void *left, const void *right, void *context)
{
	const struct call_node *nodes = context;
	const struct call_node *a = &nodes[*(const uint32_t *)left];
	const struct call_node *b = &nodes[*(const uint32_t *)right];

	if (a->parent != b->parent || a->kind != b->kind)
		return COMPARE(a->parent, b->parent) ?: COMPARE(a->kind, b->kind);

	const int by_name =
		strcmp(a->comm ?: a->function.name ?: "", b->comm ?: b->function.name ?: "");

	if (by_name)
		return by_name;
	return COMPARE(a->function.start, b->function.start) ?: COMPARE(a->id, b->id);
}

static void link_siblings(struct calltree *tree)
{
	struct call_node *nodes = tree->nodes.items;
	const size_t count = tree->nodes.count - 1;
	autofree uint32_t *order = mem_alloc(count, sizeof(*order));

	for (uint32_t i = 0; i < count; i++)
		order[i] = i + 1;
	qsort_r(order, count, sizeof(*order), compare_siblings, nodes);
	for (size_t i = count; i--;) {
		struct call_node *parent = &nodes[nodes[order[i]].parent];

		nodes[order[i]].next_sibling = parent->first_child;
		parent->first_child = order[i];
	}
}

void calltree_init(struct calltree *tree, const struct query *query)
{
	struct calltree_builder builder = { .tree = tree };

	*tree = (struct calltree){};
	hash_insert(&tree->index, 0, 0);
	array_push(&tree->nodes, (struct call_node){ 0, CALL_ROOT, NO_INDEX, NO_INDEX,
						     .next_sibling = NO_INDEX });
	query_each_cell(query, add_cell, &builder);
	link_siblings(tree);
	idmap_deinit(&builder.match_ids);
	array_free(&builder.path);
}

void calltree_deinit(struct calltree *tree)
{
	array_free(&tree->nodes);
	hash_index_deinit(&tree->index);
}
