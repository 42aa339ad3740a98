#include "tui/screen/panes/flame_graph.h"

#include "core/base/text.h"
#include "tui/reports/columns.h"
#include "tui/reports/frame_names.h"

#include <math.h>

static void add_callees(struct flame_layout *layout, const struct calltree *tree,
			struct flame_box parent)
{
	const struct call_node *nodes = tree->nodes.items;
	const double scale = parent.width / (double)MAX(nodes[parent.node].total.weight, 1);
	double reached = 0;
	int x = 0;

	for (uint32_t node = nodes[parent.node].first_child; node != NO_INDEX;
	     node = nodes[node].next_sibling) {
		const double exact = (double)nodes[node].total.weight * scale;

		/* Rounding each end, not each width, keeps errors from adding up. */
		reached += exact;

		const int end = MIN((int)(reached + 0.5), parent.width);

		if (end > x && exact >= 0.5)
			array_push(&layout->boxes, (struct flame_box){ node, parent.depth + 1,
								       parent.x + x, end - x });
		x = end;
	}
}

void flame_lay_out(struct flame_layout *layout, const struct calltree *tree, uint32_t root,
		   int width)
{
	const struct call_node *nodes = tree->nodes.items;
	const int root_depth = (int)nodes[root].depth;

	layout->boxes.count = 0;

	struct flame_box *path = array_extend(&layout->boxes, root_depth + 1);

	for (uint32_t node = root; node != NO_INDEX; node = nodes[node].parent)
		path[nodes[node].depth] =
			(struct flame_box){ node, (int)nodes[node].depth, 0, width };
	for (size_t i = root_depth; i < layout->boxes.count; i++)
		add_callees(layout, tree, layout->boxes.items[i]);
}

const struct flame_box *flame_box_of(const struct flame_layout *layout, uint32_t node)
{
	array_each(box, &layout->boxes)
		if (box->node == node)
			return box;
	return NULL;
}

const struct flame_box *flame_box_at(const struct flame_layout *layout, int depth, int x)
{
	array_each(box, &layout->boxes)
		if (box->depth == depth && x >= box->x && x < box->x + box->width)
			return box;
	return NULL;
}

const struct flame_box *flame_widest_callee(const struct flame_layout *layout,
					    const struct flame_box *box)
{
	const struct flame_box *widest = NULL;

	array_each(other, &layout->boxes)
		if (other->depth == box->depth + 1 && other->x >= box->x &&
		    other->x < box->x + box->width && (!widest || other->width > widest->width))
			widest = other;
	return widest;
}

const struct flame_box *flame_neighbour(const struct flame_layout *layout,
					const struct flame_box *box, int step)
{
	const size_t index = box - layout->boxes.items + step;

	return index < layout->boxes.count && layout->boxes.items[index].depth == box->depth
		       ? &layout->boxes.items[index]
		       : NULL;
}

void flame_data_deinit(struct flame_data *data)
{
	calltree_deinit(&data->tree);
	calltree_deinit(&data->before);
	table_deinit(&data->totals_before);
	array_free(&data->matches);
}

void flame_data_renew(struct flame_data *data, const struct profile *profile)
{
	struct query query = profile_query(profile, 0);

	flame_data_deinit(data);
	*data = (struct flame_data){ .profile = profile };
	if (!profile_has_stacks(profile))
		return;
	calltree_init(&data->tree, &query);
	if (period_has_baseline(&profile->period)) {
		query.span = &profile->baseline;
		table_renew(&data->totals_before, &query);
		data->measure = measure_for(&profile->totals, &data->totals_before);
		if (!table_lacks(&data->totals_before, true))
			calltree_init(&data->before, &query);
	}
}

char *flame_node_text(const struct flame_data *data, const struct call_node *node)
{
	if (node->kind == CALL_FUNCTION)
		return function_text(&node->function, data->profile->options->demangle);
	return mem_strdup(node->kind == CALL_COMM  ? node->comm
			  : node->kind == CALL_CUT ? CUT_FRAME_NAME
						   : "all");
}

static bool name_has(const struct flame_data *data, const struct call_node *node, const char *text)
{
	autofree char *name = flame_node_text(data, node);

	return node->kind != CALL_ROOT && strcasestr(name, text);
}

void flame_data_search(struct flame_data *data, const char *text)
{
	const size_t count = data->tree.nodes.count;

	if (text_equal(text, data->searched))
		return;
	snprintf(data->searched, sizeof(data->searched), "%s", text);
	data->matches.count = data->matched_weight = 0;

	/* Time under two matches counts once. */
	autofree bool *covered = mem_alloc(count, sizeof(*covered));

	for (size_t i = 0; *text && i < count; i++) {
		const struct call_node *node = &data->tree.nodes.items[i];
		const bool matches = name_has(data, node, text);

		array_push(&data->matches, matches);
		covered[i] = matches || (node->parent != NO_INDEX && covered[node->parent]);
		data->matched_weight += covered[i] ? node->self.weight : 0;
	}
}

bool flame_node_matches(const struct flame_data *data, uint32_t node)
{
	return node < data->matches.count && data->matches.items[node];
}

static double share_of(const struct calltree *tree, uint64_t weight)
{
	return 100.0 * (double)weight / (double)MAX(tree->nodes.items->total.weight, 1);
}

char *flame_data_remark(const struct flame_data *data)
{
	if (!data->tree.nodes.count)
		return NULL;
	if (*data->searched)
		return mem_printf("%.1f%% matches", share_of(&data->tree, data->matched_weight));
	if (data->before.nodes.count)
		return mem_strdup("red: more than at the baseline, green: less");
	if (period_has_baseline(&data->profile->period))
		return why_incomparable(&data->profile->totals, &data->totals_before, true);
	return mem_strdup("warm: user, blue: kernel");
}

static double load_of(const struct flame_data *data, const struct call_node *node)
{
	return table_measure(&data->profile->totals, &node->total, data->measure);
}

static double change_of(const struct flame_data *data, const struct call_node *node)
{
	const struct call_node *old = calltree_find(&data->before, node->id);

	return load_of(data, node) -
	       (old ? table_measure(&data->totals_before, &old->total, data->measure) : 0);
}

/* Deeper for a larger part of the box. What sampling noise could explain stays neutral. */
static enum style change_style(const struct flame_data *data, const struct call_node *node)
{
	const double now = load_of(data, node), change = change_of(data, node);
	const double part = fabs(change) / MAX(now, now - change);

	if (!(part >= MAX(0.1, 2 / sqrt((double)node->total.samples + 1))))
		return STYLE_FLAME_NEUTRAL;
	return (change > 0 ? STYLE_FLAME_MORE : STYLE_FLAME_LESS) + (part >= 0.25) + (part >= 0.5);
}

/* By name, with no seed, so that a function looks the same in every run. */
static unsigned shade_of(const char *name)
{
	unsigned sum = 0;

	while (*name)
		sum = sum * 31 + (unsigned char)*name++;
	return sum % FLAME_SHADES;
}

static enum style style_of(const struct flame_data *data, uint32_t index, const char *name)
{
	const struct call_node *node = &data->tree.nodes.items[index];

	if (flame_node_matches(data, index))
		return STYLE_FLAME_MATCH;
	if (data->before.nodes.count)
		return change_style(data, node);
	if (node->kind != CALL_FUNCTION)
		return STYLE_FLAME_NEUTRAL;
	return (dso_is_kernel(node->function.dso) ? STYLE_FLAME_KERNEL : STYLE_FLAME_USER) +
	       shade_of(name);
}

void flame_paint(const struct flame_data *data, uint32_t index, bool selected, struct pen *pen)
{
	autofree char *name = flame_node_text(data, &data->tree.nodes.items[index]);
	const enum style style = selected ? STYLE_FLAME_SELECTED : style_of(data, index, name);

	pen_text(pen, style, glyphs->edge);
	if (pen_remaining(pen) > 1)
		pen_name(pen, style, name);
	pen_text(pen, style, " ");
	pen_fill(pen, style, glyph_of_block());
}

void flame_describe(const struct flame_data *data, const struct call_node *node,
		    struct description *description)
{
	const struct dso *dso = node->kind == CALL_FUNCTION ? node->function.dso : NULL;
	const char *unit = column_title(&cpu_column, data->profile->event);
	autofree char *load =
		data->profile->totals.has_cpu_time
			? mem_printf("  %s %s",
				     number_fixed(table_cpu_percent(&data->profile->totals,
								    &node->total),
						  1)
					     .text,
				     unit)
			: NULL;
	autofree char *change =
		data->before.nodes.count
			? mem_printf("  change %s%s",
				     change_text(data->measure, change_of(data, node)).text,
				     data->measure == MEASURE_RATE ? "/s" : "")
			: NULL;

	description->name = flame_node_text(data, node);
	description->details =
		mem_printf("%.1f%%, self %.1f%%%s%s  %s", share_of(&data->tree, node->total.weight),
			   share_of(&data->tree, node->self.weight), load ?: "", change ?: "",
			   dso			    ? dso_label(&data->profile->labels, dso)
			   : node->kind == CALL_CUT ? "stacks that could not be finished"
						    : "");
}
