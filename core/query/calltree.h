/*
 * A query's stacks as one tree of functions, for flame graphs and folded stacks. Deep stacks have
 * millions of paths and a screen shows few, so a node gets its children only when it is expanded.
 */
#pragma once

#include "core/query/query.h"

enum call_kind {
	CALL_ROOT,
	CALL_COMM, /* under the root: the name of the threads */
	CALL_CUT,  /* stands for the callers that a cut stack lacks */
	CALL_FUNCTION,
};

struct call_node {
	/* Unique among its siblings. The same at every refresh and restart, and native upgrade. */
	uint64_t key;
	enum call_kind kind;
	uint32_t parent;		   /* NO_INDEX for the root */
	uint32_t first_child, child_count; /* by name; the first is NO_INDEX until it is expanded */
	uint32_t first_part, part_count;
	bool provisional; /* inlined frames may yet come between it and its parent */
	struct amount self, total;
	uint64_t inlined_weight; /* of the total: where the function was inlined into the parent */
	const char *comm;
	struct function function;
};

struct calltree {
	ARRAY(struct call_node) nodes; /* the root first, and a parent before its children */
	bool with_inlined;
	bool awaits_names; /* some function has been met whose name is loading */

	ARRAY(struct stack_order) orders; /* one for each interval */
	ARRAY(struct call_sample) samples;
	ARRAY(struct call_part) parts;
	struct stringset comms;
	struct idmap keys; /* by function id */
};

/* It has inlined frames if the query is by KEY_FUNCTION. Other keys do not matter. */
void calltree_init(struct calltree *tree, const struct query *query);
void calltree_deinit(struct calltree *tree);
/* Gives the node its children, if it lacks them. That may move all nodes. */
void calltree_expand(struct calltree *tree, uint32_t node);
/*
 * The child of a node in another tree that stands for this node, or NO_INDEX. That may be a
 * runtime's function whose lines have moved. It expands other_parent, which may be NO_INDEX too.
 */
uint32_t calltree_match(struct calltree *other, uint32_t other_parent, const struct calltree *tree,
			uint32_t node);

/* Visits every node of a new tree, depth first, and keeps only those on the way down. */
void calltree_visit(struct calltree *tree,
		    void (*visit)(const struct call_node *node, size_t depth, void *context),
		    void *context);
/* The weight of the stacks that have a matching node. It has only a kind, a key and a name. */
uint64_t calltree_weigh(struct calltree *tree,
			bool (*matches)(const struct call_node *node, void *context),
			void *context);
