/* What a flame graph's boxes say and how they are coloured, on the screen and in an SVG file. */
#pragma once

#include "core/query/baseline.h"
#include "core/query/calltree.h"

enum {
	FLAME_SHADES = 6,  /* by a function's name */
	CHANGE_SHADES = 3, /* by the size of a change */
};

enum flame_colour {
	FLAME_NEUTRAL,
	FLAME_USER,
	FLAME_KERNEL = FLAME_USER + FLAME_SHADES,
	FLAME_RUNTIME = FLAME_KERNEL + FLAME_SHADES,
	FLAME_MORE = FLAME_RUNTIME + FLAME_SHADES,
	FLAME_LESS = FLAME_MORE + CHANGE_SHADES,
	FLAME_COLOUR_COUNT = FLAME_LESS + CHANGE_SHADES
};

/* A zeroed one is empty. */
struct flame_graph {
	const struct table *totals;   /* borrowed */
	struct calltree tree, before; /* the second has no nodes if there is nothing to compare */
	struct table totals_before;
	enum measure measure;
};

/* The totals are of the same query with no keys. The baseline may be NULL. */
void flame_graph_init(struct flame_graph *graph, const struct query *query,
		      const struct table *totals, const struct span *baseline);
void flame_graph_deinit(struct flame_graph *graph);

static inline bool flame_graph_compares(const struct flame_graph *graph)
{
	return graph->before.nodes.count;
}

/* Percent of the whole graph. */
double flame_share(const struct flame_graph *graph, uint64_t weight);
/* The baseline's node for this one, or NO_INDEX, given its parent's. The root needs none. */
uint32_t flame_match(struct flame_graph *graph, uint32_t node, uint32_t parent_before);

/* These take the node and its match. The change is in the graph's measure. */
double flame_change(const struct flame_graph *graph, const struct call_node *node, uint32_t before);
enum flame_colour flame_colour_of(const struct flame_graph *graph, const struct call_node *node,
				  uint32_t before, const char *name);

/* Raw text, to be freed. */
char *flame_node_text(const struct call_node *node, bool demangle);
/* As inlining_text. */
const char *flame_node_inlining(const struct call_node *node);
