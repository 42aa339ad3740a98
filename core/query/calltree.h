/* A query's stacks as one tree of functions, for flame graphs and folded stacks. */
#pragma once

#include "core/query/query.h"

enum call_kind {
	CALL_ROOT,
	CALL_COMM, /* under the root: the name of the threads */
	CALL_CUT,  /* stands for the callers that a cut stack lacks */
	CALL_FUNCTION,
};

struct call_node {
	uint64_t id; /* of the whole path: the same at every refresh, restart and upgrade */
	enum call_kind kind;
	uint32_t parent, first_child, next_sibling; /* NO_INDEX for none; siblings go by name */
	uint32_t depth;
	struct amount self, total;
	const char *comm;
	struct function function;
};

struct calltree {
	ARRAY(struct call_node) nodes; /* the root first, and a parent before its children */
	struct hash_index index;
};

/* The keys do not matter. */
void calltree_init(struct calltree *tree, const struct query *query);
void calltree_deinit(struct calltree *tree);
const struct call_node *calltree_find(const struct calltree *tree, uint64_t id);
