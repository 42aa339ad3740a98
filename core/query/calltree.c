#include "core/query/calltree.h"

#include "core/base/sort.h"
#include "core/base/text.h"

/*
 * An interval's stacks in depth-first order, so that those below one are a range of positions.
 * Position 0 stands above all the outermost frames, and has no location.
 */
struct stack_order {
	const struct interval *interval;
	uint32_t *locations;
	uint32_t *ends; /* the position after the last stack below each */
};

/* A cell. Those of an interval are sorted by key, so that those of a node are a range too. */
struct call_sample {
	uint64_t
		key; /* from the top bit down: the comm's number, whether it is cut, its position */
	struct amount sum; /* of itself and all before it */
};

#define CUT_BIT (UINT64_C(1) << 32)
#define COMM_SHIFT 33

/* The samples that reach a node through one stack of one interval. */
struct call_part {
	uint64_t key; /* the node's */
	uint32_t order, position;
	uint32_t inner; /* how many frames of that stack's location are inlined into the node */
	uint32_t first, end; /* its samples */
	uint8_t kind;
	bool provisional;
};

/* Returns each stack's position, to be freed. */
static uint32_t *stack_order_init(struct stack_order *order, const struct interval *interval)
{
	const struct stack *stacks = interval->stacks.items;
	const uint32_t count = interval->stacks.count;
	uint32_t *positions = mem_alloc(count, sizeof(*positions));

	*order = (struct stack_order){ interval, mem_alloc(count + 1, sizeof(uint32_t)),
				       mem_alloc(count + 1, sizeof(uint32_t)) };
	/* At first it holds how many stacks lie below each. */
	for (uint32_t i = count; i--;)
		if (stacks[i].parent != NO_INDEX)
			positions[stacks[i].parent] += positions[i] + 1;
	order->ends[0] = 1;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t *parent_end =
			&order->ends[stacks[i].parent == NO_INDEX ? 0
								  : positions[stacks[i].parent]];
		const uint32_t position = *parent_end;

		*parent_end += positions[i] + 1;
		positions[i] = position;
		order->locations[position] = stacks[i].location;
		order->ends[position] = position + 1;
	}
	return positions;
}

static struct amount amount_of(const struct calltree *tree, uint32_t first, uint32_t end)
{
	const struct amount *before = &tree->samples.items[first - 1].sum;
	const struct amount *last = &tree->samples.items[end - 1].sum;

	return (struct amount){ last->samples - before->samples, last->weight - before->weight,
				last->cpu_seconds - before->cpu_seconds };
}

/* The first of the part's samples whose key is at least that. */
static uint32_t seek(const struct calltree *tree, const struct call_part *part, uint64_t key)
{
	uint32_t low = part->first, high = part->end;

	while (low < high) {
		const uint32_t middle = low + (high - low) / 2;

		if (tree->samples.items[middle].key < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The same for a position, where all its samples agree in the rest of their keys. */
static uint32_t seek_position(const struct calltree *tree, const struct call_part *part,
			      uint32_t position)
{
	return seek(tree, part, (tree->samples.items[part->first].key & -CUT_BIT) + position);
}

static uint64_t function_key(struct calltree *tree, const struct interval *interval,
			     struct frame_ref frame)
{
	struct idmap_entry *known = idmap_put(&tree->keys, interval_function_id(interval, frame));

	if (!known->number) {
		const struct function function = function_at(interval, frame);

		known->number = function.kind == FUNCTION_NAMED && function_is_in_package(&function)
					? function.id
					: function_match_id(&function);
		tree->awaits_names |= function.kind == FUNCTION_LOADING;
	}
	return known->number;
}

static uint32_t count_inlined(struct frame_ref ref)
{
	uint32_t count = 0;

	while (frame_step_out(&ref))
		count++;
	return count;
}

static struct frame_ref frame_of(const struct calltree *tree, const struct call_part *part)
{
	const struct stack_order *order = &tree->orders.items[part->order];
	struct frame_ref ref = interval_innermost(order->interval, order->locations[part->position],
						  tree->with_inlined);

	for (uint32_t i = 0; i < part->inner; i++)
		frame_step_out(&ref);
	return frame_in_stack(ref);
}

static const char *comm_of(const struct calltree *tree, uint32_t sample)
{
	return tree->comms.texts.items[tree->samples.items[sample].key >> COMM_SHIFT];
}

/* Moves the part's samples up to end into a new part. It is otherwise a copy. */
static void split_off(struct calltree *tree, struct call_part *part, enum call_kind kind,
		      uint32_t end)
{
	const struct interval *interval = tree->orders.items[part->order].interval;
	struct call_part child = *part;

	if (end == part->first)
		return;
	child.kind = kind;
	child.key = kind == CALL_FUNCTION ? function_key(tree, interval, frame_of(tree, part))
		    : kind == CALL_COMM	  ? hash_text(0, comm_of(tree, part->first))
					  : 0;
	part->first = child.end = end;
	array_push(&tree->parts, child);
}

static void split_by_comm(struct calltree *tree, struct call_part part)
{
	while (part.first < part.end) {
		const uint64_t comm = tree->samples.items[part.first].key >> COMM_SHIFT;

		split_off(tree, &part, CALL_COMM, seek(tree, &part, (comm + 1) << COMM_SHIFT));
	}
}

static void split_by_callee(struct calltree *tree, struct call_part part)
{
	const struct stack_order *order = &tree->orders.items[part.order];

	part.provisional = tree->with_inlined && part.position &&
			   interval_lacks_line(order->interval, order->locations[part.position]);
	part.first = seek_position(tree, &part, ++part.position);
	while (part.first < part.end) {
		while (order->ends[part.position] <= (uint32_t)tree->samples.items[part.first].key)
			part.position = order->ends[part.position];
		part.inner = count_inlined(interval_innermost(
			order->interval, order->locations[part.position], tree->with_inlined));
		split_off(tree, &part, CALL_FUNCTION,
			  seek_position(tree, &part, order->ends[part.position]));
	}
}

/* Adds the parts of its node's children. */
static void split(struct calltree *tree, struct call_part part)
{
	if (part.kind == CALL_ROOT) {
		split_by_comm(tree, part);
	} else if (part.kind == CALL_COMM) {
		struct call_part cut = part;

		cut.first = part.end = seek(
			tree, &part, (tree->samples.items[part.first].key & -CUT_BIT) | CUT_BIT);
		split_off(tree, &cut, CALL_CUT, cut.end);
		split_by_callee(tree, part);
	} else if (part.inner) {
		part.inner--;
		part.provisional = false;
		split_off(tree, &part, CALL_FUNCTION, part.end);
	} else {
		split_by_callee(tree, part);
	}
}

static void add_node(struct calltree *tree, uint32_t parent, uint32_t first_part, uint32_t end_part)
{
	const struct call_part *parts = tree->parts.items, *heaviest = &parts[first_part];
	struct call_node node = {
		heaviest->key,	    heaviest->kind,	      parent,
		NO_INDEX,	    .first_part = first_part, end_part - first_part,
		.provisional = true
	};

	for (const struct call_part *part = heaviest; part < parts + end_part; part++) {
		const struct amount total = amount_of(tree, part->first, part->end);
		const uint64_t most = amount_of(tree, heaviest->first, heaviest->end).weight;

		amount_add_amount(&node.total, total);
		node.provisional &= part->provisional;
		if ((COMPARE(total.weight, most) ?: COMPARE(heaviest->first, part->first)) > 0)
			heaviest = part;
		if (node.kind != CALL_FUNCTION)
			continue;
		if (frame_is_inlined(frame_of(tree, part)))
			node.inlined_weight += total.weight;
		if (!part->inner)
			amount_add_amount(&node.self,
					  amount_of(tree, part->first,
						    seek_position(tree, part, part->position + 1)));
	}
	if (node.kind == CALL_COMM)
		node.comm = comm_of(tree, heaviest->first);
	if (node.kind == CALL_FUNCTION)
		node.function = function_at(tree->orders.items[heaviest->order].interval,
					    frame_of(tree, heaviest));
	array_push(&tree->nodes, node);
}

static int compare_siblings(const void *left, const void *right)
{
	const struct call_node *a = left, *b = right;
	const int by_name =
		strcmp(a->comm ?: a->function.name ?: "", b->comm ?: b->function.name ?: "");

	if (a->kind != b->kind || by_name)
		return COMPARE(a->kind, b->kind) ?: by_name;
	/* Keys and a runtime's addresses differ from run to run, so they come last. */
	return strcmp(a->function.file ?: "", b->function.file ?: "") ?: COMPARE(a->function.first_line, b->function.first_line) ?: COMPARE(a->function.start, b->function.start) ?: COMPARE(a->key, b->key);
}

void calltree_expand(struct calltree *tree, uint32_t node)
{
	const struct call_node parent = tree->nodes.items[node];
	const uint32_t first_child = tree->nodes.count, first_part = tree->parts.count;

	if (parent.first_child != NO_INDEX)
		return;
	for (uint32_t i = 0; i < parent.part_count; i++)
		split(tree, tree->parts.items[parent.first_part + i]);

	const struct call_part *parts = tree->parts.items;

	if (tree->parts.count - first_part > 1)
		sort_by_key(&tree->parts.items[first_part], tree->parts.count - first_part,
			    sizeof(*parts));
	for (uint32_t first = first_part, end; first < tree->parts.count; first = end) {
		for (end = first + 1;
		     end < tree->parts.count && parts[end].key == parts[first].key;)
			end++;
		add_node(tree, node, first, end);
	}
	qsort(&tree->nodes.items[first_child], tree->nodes.count - first_child, sizeof(parent),
	      compare_siblings);
	tree->nodes.items[node].first_child = first_child;
	tree->nodes.items[node].child_count = tree->nodes.count - first_child;
}

static uint32_t find_child(const struct calltree *tree, uint32_t node, uint64_t key)
{
	const struct call_node *parent = &tree->nodes.items[node];

	for (uint32_t i = 0; i < parent->child_count; i++)
		if (tree->nodes.items[parent->first_child + i].key == key)
			return parent->first_child + i;
	return NO_INDEX;
}

uint32_t calltree_match(struct calltree *other, uint32_t other_parent, const struct calltree *tree,
			uint32_t node)
{
	if (other_parent == NO_INDEX)
		return NO_INDEX;
	calltree_expand(other, other_parent);

	const struct call_node *wanted = &tree->nodes.items[node];
	const uint32_t same = find_child(other, other_parent, wanted->key);

	if (same != NO_INDEX || !function_is_in_package(&wanted->function))
		return same;

	const struct call_node *parent = &other->nodes.items[other_parent];

	for (uint32_t i = parent->first_child; i < parent->first_child + parent->child_count; i++) {
		const struct call_node *moved = &other->nodes.items[i];

		if (text_equal(moved->function.name, wanted->function.name) &&
		    function_is_version_of(&moved->function, &wanted->function) &&
		    find_child(tree, wanted->parent, moved->key) == NO_INDEX)
			return i;
	}
	return NO_INDEX;
}

void calltree_visit(struct calltree *tree,
		    void (*visit)(const struct call_node *node, size_t depth, void *context),
		    void *context)
{
	/* For each depth: the nodes that are left, which end the array, and where their parts end.
	 */
	struct siblings {
		uint32_t next, end, end_part;
	};
	ARRAY(struct siblings) path = {};

	array_push(&path, (struct siblings){ 0, 1, tree->parts.count });
	while (path.count) {
		struct siblings *siblings = &path.items[path.count - 1];
		const uint32_t node = siblings->next++, end = siblings->end;

		tree->nodes.count = end;
		tree->parts.count = siblings->end_part;
		if (node == end) {
			path.count--;
			continue;
		}
		visit(&tree->nodes.items[node], path.count - 1, context);
		calltree_expand(tree, node);
		array_push(&path, (struct siblings){ end, tree->nodes.count, tree->parts.count });
	}
	tree->nodes.items[0].first_child = NO_INDEX;
	array_free(&path);
}

struct call_search {
	struct calltree *tree;
	bool (*matches)(const struct call_node *node, void *context);
	void *context;
};

static bool location_matches(const struct call_search *search, const struct stack_order *order,
			     uint32_t location)
{
	struct frame_ref ref =
		interval_innermost(order->interval, location, search->tree->with_inlined);

	do {
		const struct call_node node = {
			function_key(search->tree, order->interval, frame_in_stack(ref)),
			CALL_FUNCTION, .function = function_at(order->interval, frame_in_stack(ref))
		};

		if (search->matches(&node, search->context))
			return true;
	} while (frame_step_out(&ref));
	return false;
}

/* For each position, whether it or a stack above it matches. To be freed. */
static bool *find_covered(const struct call_search *search, const struct stack_order *order)
{
	const struct interval *interval = order->interval;
	autofree bool *matching = mem_alloc(interval->locations.count, sizeof(*matching));
	bool *covered = mem_alloc(order->ends[0], sizeof(*covered));

	for (uint32_t i = 0; i < interval->locations.count; i++)
		matching[i] = location_matches(search, order, i);
	for (uint32_t at = 1, end = 0; at < order->ends[0]; at++) {
		if (matching[order->locations[at]])
			end = MAX(end, order->ends[at]);
		covered[at] = at < end;
	}
	return covered;
}

uint64_t calltree_weigh(struct calltree *tree,
			bool (*matches)(const struct call_node *node, void *context), void *context)
{
	const struct call_search search = { tree, matches, context };
	const bool cut_matches = matches(&(struct call_node){ .kind = CALL_CUT }, context);
	uint64_t weight = 0;

	/* The root has a part for each interval. */
	for (size_t i = 0; i < tree->orders.count; i++) {
		autofree bool *covered = find_covered(&search, &tree->orders.items[i]);

		for (uint32_t at = tree->parts.items[i].first; at < tree->parts.items[i].end;
		     at++) {
			const uint64_t key = tree->samples.items[at].key;
			const struct call_node comm = { hash_text(0, comm_of(tree, at)), CALL_COMM,
							.comm = comm_of(tree, at) };

			if (covered[(uint32_t)key] || (key & CUT_BIT && cut_matches) ||
			    matches(&comm, context))
				weight += amount_of(tree, at, at + 1).weight;
		}
	}
	return weight;
}

struct calltree_builder {
	struct calltree *tree;
	const struct interval *interval;
	uint32_t *positions; /* of its stacks */
};

static void add_cell(const struct interval *interval, const struct cell *cell, void *context)
{
	struct calltree_builder *builder = context;
	struct calltree *tree = builder->tree;

	if (interval != builder->interval) {
		array_push(&tree->parts, (struct call_part){ .order = tree->orders.count,
							     .first = tree->samples.count });
		free(builder->positions);
		builder->positions = stack_order_init(array_extend(&tree->orders, 1), interval);
		builder->interval = interval;
	}

	const uint64_t comm =
		stringset_add(&tree->comms, interval->threads.items[cell->thread].comm ?: "");
	struct call_sample sample = { .key = comm << COMM_SHIFT |
					     (cell->flags & CELL_STACK_CUT ? CUT_BIT : 0) |
					     builder->positions[cell->stack] };

	amount_add(&sample.sum, cell);
	array_push(&tree->samples, sample);
	tree->parts.items[tree->parts.count - 1].end = tree->samples.count;
}

void calltree_init(struct calltree *tree, const struct query *query)
{
	struct calltree_builder builder = { .tree = tree };

	*tree = (struct calltree){ .with_inlined = query_sees_inlined(query) };
	/* So that every real sample has one before it. */
	array_push(&tree->samples, (struct call_sample){});
	query_each_cell(query, add_cell, &builder);
	free(builder.positions);

	struct call_sample *samples = tree->samples.items;

	array_each(part, &tree->parts)
		sort_by_key(&samples[part->first], part->end - part->first, sizeof(*samples));
	for (size_t i = 1; i < tree->samples.count; i++)
		amount_add_amount(&samples[i].sum, samples[i - 1].sum);
	array_push(&tree->nodes,
		   (struct call_node){ 0, CALL_ROOT, NO_INDEX, NO_INDEX,
				       .part_count = tree->parts.count,
				       .total = samples[tree->samples.count - 1].sum });
}

void calltree_deinit(struct calltree *tree)
{
	array_each(order, &tree->orders) {
		free(order->locations);
		free(order->ends);
	}
	array_free(&tree->orders);
	array_free(&tree->nodes);
	array_free(&tree->samples);
	array_free(&tree->parts);
	stringset_deinit(&tree->comms);
	idmap_deinit(&tree->keys);
}
