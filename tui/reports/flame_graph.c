#include "tui/reports/flame_graph.h"

#include "tui/reports/columns.h"

#include <math.h>

void flame_graph_init(struct flame_graph *graph, const struct query *query,
		      const struct table *totals, const struct span *baseline)
{
	struct query before = *query;

	*graph = (struct flame_graph){ .totals = totals };
	calltree_init(&graph->tree, query);
	if (!baseline)
		return;
	before.span = baseline;
	table_init(&graph->totals_before,
		   &(struct query){ baseline, query->event, .scope = query->scope });
	graph->measure = measure_for(totals, &graph->totals_before);
	/* With stacks on one side alone, every box would look new. */
	if (!table_lacks(&graph->totals_before, totals->stack_weight) &&
	    !table_lacks(totals, graph->totals_before.stack_weight))
		calltree_init(&graph->before, &before);
}

void flame_graph_deinit(struct flame_graph *graph)
{
	calltree_deinit(&graph->tree);
	calltree_deinit(&graph->before);
	table_deinit(&graph->totals_before);
}

double flame_share(const struct flame_graph *graph, uint64_t weight)
{
	return 100.0 * (double)weight / (double)MAX(graph->tree.nodes.items->total.weight, 1);
}

uint32_t flame_match(struct flame_graph *graph, uint32_t node, uint32_t parent_before)
{
	if (!flame_graph_compares(graph))
		return NO_INDEX;
	return node ? calltree_match(&graph->before, parent_before, &graph->tree, node) : 0;
}

double flame_change(const struct flame_graph *graph, const struct call_node *node, uint32_t before)
{
	const double now = table_measure(graph->totals, &node->total, graph->measure);

	if (before == NO_INDEX)
		return now;
	return now - table_measure(&graph->totals_before, &graph->before.nodes.items[before].total,
				   graph->measure);
}

/* Deeper for a larger part of the box. What sampling noise could explain stays neutral. */
static enum flame_colour change_colour(const struct flame_graph *graph,
				       const struct call_node *node, uint32_t before)
{
	const double now = table_measure(graph->totals, &node->total, graph->measure);
	const double change = flame_change(graph, node, before);
	const double part = fabs(change) / MAX(now, now - change);

	if (!(part >= MAX(0.1, 2 / sqrt((double)node->total.samples + 1))))
		return FLAME_NEUTRAL;
	return (change > 0 ? FLAME_MORE : FLAME_LESS) + (part >= 0.25) + (part >= 0.5);
}

/* By name, with no seed, so that a function looks the same in every run. */
static unsigned shade_of(const char *name)
{
	unsigned sum = 0;

	while (*name)
		sum = sum * 31 + (unsigned char)*name++;
	return sum % FLAME_SHADES;
}

enum flame_colour flame_colour_of(const struct flame_graph *graph, const struct call_node *node,
				  uint32_t before, const char *name)
{
	if (flame_graph_compares(graph))
		return change_colour(graph, node, before);
	if (node->kind != CALL_FUNCTION)
		return FLAME_NEUTRAL;
	if (function_is_in_package(&node->function))
		return FLAME_RUNTIME + shade_of(name);
	return (dso_is_kernel(node->function.dso) ? FLAME_KERNEL : FLAME_USER) + shade_of(name);
}

char *flame_node_text(const struct call_node *node, bool demangle)
{
	if (node->kind == CALL_FUNCTION)
		return function_text(&node->function, demangle);
	return mem_strdup(node->kind == CALL_COMM  ? node->comm
			  : node->kind == CALL_CUT ? CUT_FRAME_NAME
						   : "all");
}

const char *flame_node_inlining(const struct call_node *node)
{
	return inlining_text((node->inlined_weight ? COPY_INLINED : 0) |
			     (node->inlined_weight < node->total.weight ? COPY_COMPILED : 0));
}
