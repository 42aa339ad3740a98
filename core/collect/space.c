#include "core/collect/space.h"

/* A treap, ordered by start. A node that several spaces share is copied before it changes. */
struct space_node {
	struct space_node *left, *right;
	uint32_t references, priority;
	struct mapping mapping;
};

/* The same mappings as a sorted array, where a search has far fewer cache misses. */
struct space_index {
	size_t count;
	const struct mapping **mappings;
	uint64_t starts[];
};

static struct space_node *hold(struct space_node *node)
{
	if (node)
		node->references++;
	return node;
}

static void release(struct space_node *node)
{
	if (!node || --node->references)
		return;
	release(node->left);
	release(node->right);
	if (node->mapping.mapped)
		node->mapping.mapped->mappings--;
	free(node);
}

static struct space_node *node_create(const struct mapping *mapping)
{
	struct space_node *node = NEW(struct space_node);

	node->references = 1;
	node->priority = hash_mix(0, mapping->start);
	node->mapping = *mapping;
	if (mapping->mapped)
		mapping->mapped->mappings++;
	return node;
}

static struct space_node *unshare(struct space_node *node)
{
	if (node->references == 1)
		return node;
	struct space_node *copy = node_create(&node->mapping);

	copy->left = hold(node->left);
	copy->right = hold(node->right);
	node->references--;
	return copy;
}

/* Takes the tree, and gives its mappings that start below the address and the others. */
static void split(struct space_node *tree, uint64_t address, struct space_node **low,
		  struct space_node **high)
{
	while (tree) {
		tree = unshare(tree);
		if (tree->mapping.start < address) {
			*low = tree;
			low = &tree->right;
			tree = tree->right;
		} else {
			*high = tree;
			high = &tree->left;
			tree = tree->left;
		}
	}
	*low = *high = NULL;
}

static struct space_node *join(struct space_node *low, struct space_node *high)
{
	if (!low || !high)
		return low ?: high;
	if (low->priority > high->priority) {
		low = unshare(low);
		low->right = join(low->right, high);
		return low;
	}
	high = unshare(high);
	high->left = join(low, high->left);
	return high;
}

void space_map(struct space *space, const struct mapping *mapping)
{
	if (mapping->end <= mapping->start)
		return;
	const struct mapping *first = space_find(space, mapping->start);
	const struct mapping *last = space_find(space, mapping->end - 1);
	const uint64_t from = first ? first->start : mapping->start;
	struct space_node *new = node_create(mapping), *below, *covered, *above;

	if (from < mapping->start) {
		struct mapping head = *first;

		head.end = mapping->start;
		new = join(node_create(&head), new);
	}
	if (last && last->end > mapping->end) {
		struct mapping tail = *last;

		tail.offset += mapping->end - tail.start;
		tail.start = mapping->end;
		new = join(new, node_create(&tail));
	}
	free(TAKE(space->index));
	space->uses = 0;
	space->most_mappings += 1 + (first && first == last);
	split(space->root, from, &below, &covered);
	split(covered, mapping->end, &covered, &above);
	release(covered);
	space->root = join(join(below, new), above);
}

static void index_tree(struct space_index *index, const struct space_node *node)
{
	for (; node; node = node->right) {
		index_tree(index, node->left);
		index->mappings[index->count] = &node->mapping;
		index->starts[index->count++] = node->mapping.start;
	}
}

void space_use(struct space *space)
{
	const size_t most = space->most_mappings;

	if (space->index || !space->root || ++space->uses < most)
		return;
	space->index =
		mem_alloc(1, sizeof(*space->index) + most * (sizeof(uint64_t) + sizeof(void *)));
	space->index->mappings = (const struct mapping **)&space->index->starts[most];
	index_tree(space->index, space->root);
	space->most_mappings = space->index->count;
}

static const struct mapping *last_from(const struct space_index *index, uint64_t address)
{
	size_t first = 0;

	for (size_t left = index->count; left > 1; left -= left / 2)
		first += index->starts[first + left / 2] <= address ? left / 2 : 0;
	return index->mappings[first];
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
	const struct mapping *mapping =
		space->index ? last_from(space->index, address) : space_before(space, address + 1);

	return mapping && mapping->start <= address && address < mapping->end ? mapping : NULL;
}

const struct mapping *space_before(const struct space *space, uint64_t address)
{
	const struct mapping *found = NULL;

	for (const struct space_node *node = space->root; node;) {
		if (node->mapping.start < address)
			found = &node->mapping;
		node = node->mapping.start < address ? node->right : node->left;
	}
	return found;
}

const struct mapping *space_after(const struct space *space, uint64_t address)
{
	const struct mapping *found = NULL;

	for (const struct space_node *node = space->root; node;) {
		if (node->mapping.start > address)
			found = &node->mapping;
		node = node->mapping.start > address ? node->left : node->right;
	}
	return found;
}

struct space space_copy(const struct space *space)
{
	return (struct space){ hold(space->root), .most_mappings = space->most_mappings };
}

void space_deinit(struct space *space)
{
	release(space->root);
	free(space->index);
	*space = (struct space){};
}
