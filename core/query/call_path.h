/* A node of a call tree, remembered so that it can be found in a later tree. */
#pragma once

#include "core/query/calltree.h"

struct call_step {
	uint64_t key;
	bool provisional; /* as the node was */
	bool loading;	  /* its name had not arrived, so its key was that of its whole DSO */
};

/* From below the root down. A zeroed one leads to the root. */
struct call_path {
	ARRAY(struct call_step) steps;
};

void call_path_set(struct call_path *path, const struct calltree *tree, uint32_t node);
/*
 * Finds the node, and returns whether the tree has it; if not, gives its nearest caller. Where the
 * stacks have since gained names or inlined frames, the path is brought up to date.
 */
bool call_path_follow(struct call_path *path, struct calltree *tree, uint32_t *node);
