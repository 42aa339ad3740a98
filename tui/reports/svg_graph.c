/* One event's boxes in an SVG flame graph, each with its tooltip. */
#include "core/base/text.h"
#include "core/symbols/names.h"
#include "tui/reports/columns.h"
#include "tui/reports/flame_layout.h"
#include "tui/reports/svg_parts.h"

#include <inttypes.h>

enum {
	STEPS_IN_PIXEL = 2,  /* the layout leaves out what is narrower than a step */
	UNFOLDED_ROWS = 200, /* a deeper graph is folded, */
	FOLDED_ROWS = 64,    /* to about so many */
	ROW_LIMIT = 500,
	NARROW_ROWS = 48, /* below the last box that has room for a name */
	NAMED_WIDTH = 28,
	LONGEST_NAME = 4096,
	FOLD_NAMES = 24, /* in a tooltip */
	FOLD_NAME_COLUMNS = 36,
};

struct painter {
	struct svg_graph *graph;
	struct flame_layout layout;
	const struct call_node *nodes;
	uint64_t *offsets;  /* for each node: the weight to the left of it */
	uint32_t *before;   /* for each box: its match in the baseline */
	struct idmap names; /* by function id */
	FILE *out;
};

char *svg_weight_text(const struct sampled_event *event, uint64_t weight)
{
	if (event->unit == WEIGHT_CPU_TIME || event->unit == WEIGHT_WAIT_TIME)
		return mem_printf("%s %s", number_latency(clock_seconds(weight)).text,
				  event_is_of_waits(event) ? "of waiting" : "on a CPU");
	return event->counts_bytes
		       ? mem_strdup(number_bytes((double)weight).text)
		       : mem_printf("%s %s", number_short((double)weight).text, event->name);
}

const char *svg_measure_name(const struct flame_graph *flame)
{
	return column_title(measure_column(flame->measure), flame->totals->query.event);
}

static const char *name_of(struct painter *painter, const struct call_node *node)
{
	const struct svg_graph *graph = painter->graph;
	struct idmap_entry *known = idmap_put(
		&painter->names,
		node->kind == CALL_FUNCTION ? node->function.id : hash_mix(node->kind, node->key));

	if (!known->pointer) {
		autofree char *whole = flame_node_text(node, graph->demangle);

		known->pointer = name_shorten(*whole ? whole : "[unknown]", LONGEST_NAME, "…");
	}
	return known->pointer;
}

static void lay_out(struct painter *painter)
{
	struct flame_graph *flame = painter->graph->flame;
	struct flame_layout *layout = &painter->layout;
	const uint32_t root = painter->graph->root;
	const int steps = SVG_GRAPH_WIDTH * STEPS_IN_PIXEL;

	layout->unfolded = true;
	flame_layout_renew(layout, &flame->tree, root, NO_INDEX, steps, FOLDED_ROWS);
	if (layout->boxes.items->reach > UNFOLDED_ROWS) {
		layout->unfolded = false;
		flame_layout_renew(layout, &flame->tree, root, NO_INDEX, steps, FOLDED_ROWS);
	}
	painter->nodes = flame->tree.nodes.items;
	painter->before = mem_alloc(layout->boxes.count, sizeof(*painter->before));
	for (size_t i = 0; i < layout->boxes.count; i++) {
		const struct flame_box *box = &layout->boxes.items[i];

		painter->before[i] =
			flame_match(flame, box->node, i ? painter->before[box->parent] : NO_INDEX);
	}

	/* The layout rounds to whole steps. These give exact places. */
	painter->offsets = mem_alloc(flame->tree.nodes.count, sizeof(*painter->offsets));
	for (size_t i = 0; i < flame->tree.nodes.count; i++) {
		const struct call_node *node = &painter->nodes[i];
		uint64_t offset = painter->offsets[i];

		for (uint32_t n = 0; n < node->child_count; n++) {
			painter->offsets[node->first_child + n] = offset;
			offset += painter->nodes[node->first_child + n].total.weight;
		}
	}
}

/* The root's callers reach past both sides, and are cut there. */
static double pixels_at(const struct painter *painter, uint64_t offset)
{
	const uint32_t root = painter->graph->root;
	const uint64_t left = painter->offsets[root], whole = painter->nodes[root].total.weight;

	return SVG_GRAPH_WIDTH * (double)(CLAMP(offset, left, left + whole) - left) /
	       (double)MAX(whole, 1);
}

static double width_of(const struct painter *painter, const struct flame_box *box)
{
	const uint64_t offset = painter->offsets[box->node];

	return pixels_at(painter, offset + painter->nodes[box->node].total.weight) -
	       pixels_at(painter, offset);
}

/* Takes the text. */
static void put_line(FILE *out, char *text)
{
	fputc('\n', out);
	svg_put_text(out, text);
	free(text);
}

static void put_figures(const struct painter *painter, const struct call_node *node)
{
	const struct flame_graph *flame = painter->graph->flame;
	const struct sampled_event *event = flame->totals->query.event;

	put_line(painter->out, svg_weight_text(event, node->total.weight));
	if (flame->totals->has_cpu_time)
		fprintf(painter->out, ", %s %s",
			number_fixed(table_cpu_percent(flame->totals, &node->total), 1).text,
			column_title(&cpu_column, event));
	if (!event_is_of_waits(event))
		fprintf(painter->out, ", %" PRIu64 " sample%s", node->total.samples,
			node->total.samples == 1 ? "" : "s");
}

static void put_change(const struct painter *painter, const struct call_node *node, uint32_t before)
{
	const struct flame_graph *flame = painter->graph->flame;

	if (!flame_graph_compares(flame))
		return;

	const double change = flame_change(flame, node, before);
	const double now = table_measure(flame->totals, &node->total, flame->measure);

	fprintf(painter->out, "\nchange %s %s, %s%s", change_text(flame->measure, change).text,
		svg_measure_name(flame), before == NO_INDEX ? "new" : "from ",
		before == NO_INDEX ? "" : measure_text(flame->measure, now - change).text);
}

static void describe_frame(struct painter *painter, const struct call_node *node)
{
	const struct svg_graph *graph = painter->graph;

	svg_put_text(painter->out, name_of(painter, node));
	if (node->inlined_weight)
		fprintf(painter->out, " %s", flame_node_inlining(node));
	if (node->kind == CALL_FUNCTION) {
		put_line(painter->out, mem_printf("%.*s", LONGEST_NAME,
						  dso_label(graph->labels, node->function.dso)));
		if (node->function.file)
			put_line(painter->out, function_place(&node->function));
	} else if (node->kind != CALL_ROOT) {
		fputs(node->kind == CALL_CUT ? "\nstacks that could not be finished"
					     : "\nthe threads of that name",
		      painter->out);
	}
	fprintf(painter->out, "\n%.2f%%, self %.2f%%",
		flame_share(graph->flame, node->total.weight),
		flame_share(graph->flame, node->self.weight));
}

/* With as many of the names as fit whole. To be freed. */
static char *fold_label(const struct flame_box *fold, const struct stringset *names, double width)
{
	char *label = mem_printf("%u frames folded", fold->folded);

	for (size_t i = 0; i < names->texts.count; i++) {
		autofree char *name = name_shorten(names->texts.items[i], FOLD_NAME_COLUMNS, "…");
		autofree char *longer = mem_printf("%s%s %s", label, i ? "," : ":", name);

		if ((double)(svg_columns(longer) + 1) * SVG_COLUMN > width)
			break;
		free(label);
		label = TAKE(longer);
	}
	return label;
}

/* Returns its label, to be freed. */
static char *describe_fold(struct painter *painter, const struct flame_box *fold)
{
	const struct flame_graph *flame = painter->graph->flame;
	const uint64_t weight = painter->nodes[fold->node].total.weight;
	const uint64_t passing =
		painter->nodes[flame_box_below(&painter->layout, fold)->node].total.weight;
	CLEANUP(stringset_deinit) struct stringset names = {};

	for (const struct flame_box *box = fold; box && names.texts.count <= FOLD_NAMES;
	     box = flame_box_next_folded(&painter->layout, box))
		stringset_add(&names, name_of(painter, &painter->nodes[box->node]));
	fprintf(painter->out, "%u frames folded", fold->folded);
	for (size_t i = 0; i < names.texts.count; i++)
		put_line(painter->out, mem_strdup(i < FOLD_NAMES ? names.texts.items[i] : "…"));
	fprintf(painter->out, "\n%.2f%%, %.2f%% stays inside", flame_share(flame, weight),
		flame_share(flame, weight - passing));
	return fold_label(fold, &names, width_of(painter, fold));
}

static void put_box(struct painter *painter, const struct flame_box *box)
{
	struct svg_graph *graph = painter->graph;
	const struct call_node *node = &painter->nodes[box->node];
	const uint32_t before = painter->before[box - painter->layout.boxes.items];
	const char *name = name_of(painter, node);
	struct svg_box shape = { SVG_MARGIN + pixels_at(painter, painter->offsets[box->node]),
				 width_of(painter, box),
				 .y = graph->top + box->row * SVG_ROW_HEIGHT };
	autofree char *label = NULL;

	fputs("<g><title>", painter->out);
	if (box->folded) {
		label = describe_fold(painter, box);
		shape.dotted = true;
	} else {
		describe_frame(painter, node);
		label = namesakes_qualify(&graph->labels->functions, &node->function,
					  mem_strdup(name));
		shape.inlined = node->inlined_weight;
		shape.dotted =
			node->kind != CALL_FUNCTION || function_is_in_package(&node->function);
	}
	if (!box->folded || flame_graph_compares(graph->flame))
		shape.colour = flame_colour_of(graph->flame, node, before, name);
	put_figures(painter, node);
	put_change(painter, node, before);
	fputs("</title>", painter->out);
	shape.name = label;
	svg_put_box(painter->out, &shape);
	fputs("</g>\n", painter->out);
	graph->colours |= 1U << shape.colour;
	graph->has_inlined |= shape.inlined;
	graph->bottom = MAX(graph->bottom, shape.y + SVG_ROW_HEIGHT);
}

/* One thin tower must not make the picture mostly empty. */
static int count_rows(const struct painter *painter)
{
	int last_named = 0;

	array_each(box, &painter->layout.boxes)
		if (box->width >= NAMED_WIDTH * STEPS_IN_PIXEL)
			last_named = MAX(last_named, box->row);
	return MIN(last_named + 1 + NARROW_ROWS, ROW_LIMIT);
}

/* Returns whether all boxes of at least that width fit into the limit of bytes. */
static bool put_boxes(struct painter *painter, int rows)
{
	struct svg_graph *graph = painter->graph;

	graph->bottom = graph->top;
	graph->colours = 0;
	graph->has_inlined = graph->too_deep = false;
	array_each(box, &painter->layout.boxes) {
		if (flame_box_shown(&painter->layout, box) != box ||
		    width_of(painter, box) < graph->narrowest)
			continue;
		if (box->row >= rows) {
			graph->too_deep = true;
		} else if ((size_t)ftell(painter->out) > graph->byte_limit) {
			graph->too_deep = true;
			return false;
		} else {
			put_box(painter, box);
		}
	}
	return true;
}

char *svg_graph_draw(struct svg_graph *graph)
{
	struct painter painter = { .graph = graph };
	char *elements = NULL;
	size_t size;

	lay_out(&painter);
	for (const int rows = count_rows(&painter);;
	     graph->narrowest = MAX(2 * graph->narrowest, 1)) {
		free(elements);
		painter.out = mem_stream(&elements, &size);

		const bool fits = put_boxes(&painter, rows);

		fclose(painter.out);
		if (fits || 2 * graph->narrowest > SVG_GRAPH_WIDTH)
			break;
	}
	array_each(name, &painter.names.entries)
		free(name->pointer);
	idmap_deinit(&painter.names);
	flame_layout_deinit(&painter.layout);
	free(painter.offsets);
	free(painter.before);
	return elements;
}
