/* The flame graph, with callers above their callees. */
#include "core/base/text.h"
#include "core/query/calltree.h"
#include "core/query/function.h"
#include "tui/reports/columns.h"
#include "tui/screen/views/views.h"

#include <limits.h>
#include <math.h>

struct flame_box {
	uint32_t node;
	int depth, x, width;
};

/* By depth, then from the left. Nodes that are narrower than a column have none. */
struct flame_layout {
	ARRAY(struct flame_box) boxes;
};

struct flame_data {
	const struct profile *profile;
	struct calltree tree, before; /* each has no nodes if there is nothing to show */
	struct table totals_before;
	enum measure measure;
	char searched[FILTER_SIZE];
	ARRAY(bool) matches; /* for each node, during a search */
	uint64_t matched_weight;
};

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

/* The root and its ancestors take the whole width. */
static void add_boxes(struct flame_layout *layout, const struct calltree *tree, uint32_t root,
		      int width)
{
	const struct call_node *nodes = tree->nodes.items;
	const int root_depth = (int)nodes[root].depth;
	struct flame_box *path = array_extend(&layout->boxes, root_depth + 1);

	for (uint32_t node = root; node != NO_INDEX; node = nodes[node].parent)
		path[nodes[node].depth] =
			(struct flame_box){ node, (int)nodes[node].depth, 0, width };
	for (size_t i = root_depth; i < layout->boxes.count; i++)
		add_callees(layout, tree, layout->boxes.items[i]);
}

static const struct flame_box *box_of(const struct flame_layout *layout, uint32_t node)
{
	array_each(box, &layout->boxes)
		if (box->node == node)
			return box;
	return NULL;
}

static const struct flame_box *box_at(const struct flame_layout *layout, int depth, int x)
{
	array_each(box, &layout->boxes)
		if (box->depth == depth && x >= box->x && x < box->x + box->width)
			return box;
	return NULL;
}

static const struct flame_box *widest_callee(const struct flame_layout *layout,
					     const struct flame_box *box)
{
	const struct flame_box *widest = NULL;

	array_each(other, &layout->boxes)
		if (other->depth == box->depth + 1 && other->x >= box->x &&
		    other->x < box->x + box->width && (!widest || other->width > widest->width))
			widest = other;
	return widest;
}

/* The next one to the left (-1) or right (1), at the same depth; or NULL. */
static const struct flame_box *neighbour(const struct flame_layout *layout,
					 const struct flame_box *box, int step)
{
	const size_t index = box - layout->boxes.items + step;

	return index < layout->boxes.count && layout->boxes.items[index].depth == box->depth
		       ? &layout->boxes.items[index]
		       : NULL;
}

static void flame_data_deinit(struct flame_data *data)
{
	calltree_deinit(&data->tree);
	calltree_deinit(&data->before);
	table_deinit(&data->totals_before);
	array_free(&data->matches);
}

static void flame_data_renew(struct flame_data *data, const struct profile *profile)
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

static char *node_text(const struct flame_data *data, const struct call_node *node)
{
	if (node->kind == CALL_FUNCTION)
		return function_text(&node->function, data->profile->options->demangle);
	return mem_strdup(node->kind == CALL_COMM  ? node->comm
			  : node->kind == CALL_CUT ? CUT_FRAME_NAME
						   : "all");
}

static bool name_has(const struct flame_data *data, const struct call_node *node, const char *text)
{
	autofree char *name = node_text(data, node);

	return node->kind != CALL_ROOT && strcasestr(name, text);
}

static void flame_data_search(struct flame_data *data, const char *text)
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

static bool node_matches(const struct flame_data *data, uint32_t node)
{
	return node < data->matches.count && data->matches.items[node];
}

static double share_of(const struct calltree *tree, uint64_t weight)
{
	return 100.0 * (double)weight / (double)MAX(tree->nodes.items->total.weight, 1);
}

/* For the title: what the colours mean, or how much matches. */
static char *remark_of(const struct flame_data *data)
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

	if (node_matches(data, index))
		return STYLE_FLAME_MATCH;
	if (data->before.nodes.count)
		return change_style(data, node);
	if (node->kind != CALL_FUNCTION)
		return STYLE_FLAME_NEUTRAL;
	return (dso_is_kernel(node->function.dso) ? STYLE_FLAME_KERNEL : STYLE_FLAME_USER) +
	       shade_of(name);
}

static void draw_box(const struct flame_data *data, uint32_t index, bool selected, struct pen *pen)
{
	autofree char *name = node_text(data, &data->tree.nodes.items[index]);
	const enum style style = selected ? STYLE_FLAME_SELECTED : style_of(data, index, name);

	pen_text(pen, style, glyphs->edge);
	if (pen_remaining(pen) > 1)
		pen_name(pen, style, name);
	pen_text(pen, style, " ");
	pen_fill(pen, style, glyph_of_block());
}

struct flame {
	struct view view;
	uint64_t generation;
	struct flame_data data;
	struct flame_layout layout;
	uint64_t root_id, selected_id; /* the whole tree's root has the id 0 */
	char search[FILTER_SIZE];
	int top;	  /* the depth on the first line */
	struct rect area; /* as last drawn */
};

static struct flame *flame_of(struct view *view)
{
	return VIEW_AS(struct flame, view);
}

/* NO_INDEX if the tree lacks it. */
static uint32_t node_of(const struct flame *flame, uint64_t id)
{
	const struct calltree *tree = &flame->data.tree;
	const struct call_node *node = calltree_find(tree, id);

	return node ? node - tree->nodes.items : NO_INDEX;
}

/* While the selected node is too narrow to show, its nearest caller is used. */
static const struct flame_box *selected_box(const struct flame *flame)
{
	const struct flame_box *box = NULL;
	uint32_t node = node_of(flame, flame->selected_id);

	if (node == NO_INDEX)
		node = node_of(flame, flame->root_id);
	for (; node != NO_INDEX && !box; node = flame->data.tree.nodes.items[node].parent)
		box = box_of(&flame->layout, node);
	return box;
}

static const struct call_node *selected_node(const struct flame *flame)
{
	const struct flame_box *box = selected_box(flame);

	return box ? &flame->data.tree.nodes.items[box->node] : NULL;
}

static void select_box(struct flame *flame, const struct flame_box *box)
{
	if (box)
		flame->selected_id = flame->data.tree.nodes.items[box->node].id;
}

static void lay_out(struct flame *flame)
{
	const uint32_t root = node_of(flame, flame->root_id);

	flame->layout.boxes.count = 0;
	if (root != NO_INDEX)
		add_boxes(&flame->layout, &flame->data.tree, root, flame->area.width);
}

static void update(struct view *view, struct app *app)
{
	struct flame *flame = flame_of(view);

	if (profile_changed_since(&app->profile, &flame->generation)) {
		flame_data_renew(&flame->data, &app->profile);
		lay_out(flame);
	}
	flame_data_search(&flame->data, flame->search);
}

static void draw(struct view *view, struct app *app, struct rect area)
{
	struct flame *flame = flame_of(view);
	autofree char *remark = remark_of(&flame->data);

	title_draw(&area,
		   (struct title){ app->profile.mode->flame_title, flame->search, remark, true });
	flame->area = area;
	lay_out(flame);

	const struct flame_box *selected = selected_box(flame);

	if (!selected) {
		pane_draw_empty(&app->profile, area, true);
		return;
	}

	/* Callees are what one looks for, so most lines go to those of the selection. */
	const int depths = flame->layout.boxes.items[flame->layout.boxes.count - 1].depth + 1;

	flame->top = MAX(flame->top, selected->depth - area.height / 3);
	flame->top = CLAMP(MIN(flame->top, depths - area.height), 0,
			   MAX(selected->depth - (area.height > 2), 0));
	array_each(box, &flame->layout.boxes) {
		struct pen pen =
			pen_at((struct rect){ area.y, area.x + box->x, area.height, box->width },
			       box->depth - flame->top);

		if (pen_remaining(&pen) > 0)
			draw_box(&flame->data, box->node, box == selected, &pen);
	}
}

static void move(struct view *view, enum motion motion)
{
	struct flame *flame = flame_of(view);
	const struct flame_layout *layout = &flame->layout;
	const bool up = motion == MOVE_UP || motion == MOVE_PAGE_UP || motion == MOVE_FIRST;
	const struct flame_box *box = selected_box(flame);
	int steps = motion >= MOVE_FIRST     ? INT_MAX
		    : motion >= MOVE_PAGE_UP ? MAX(flame->area.height / 2, 1)
					     : 1;

	for (; box && steps; steps--) {
		if (motion == MOVE_LEFT || motion == MOVE_RIGHT)
			box = neighbour(layout, box, motion == MOVE_LEFT ? -1 : 1);
		else
			box = up ? box_at(layout, box->depth - 1, box->x)
				 : widest_callee(layout, box);
		select_box(flame, box);
	}
}

static bool click(struct view *view, UNUSED struct app *app, int y, int x)
{
	struct flame *flame = flame_of(view);
	const struct flame_box *box =
		rect_contains(flame->area, y, x)
			? box_at(&flame->layout, flame->top + y - flame->area.y, x - flame->area.x)
			: NULL;

	select_box(flame, box);
	return box;
}

static bool get_selected(struct view *view, struct selected_row *selected)
{
	const struct call_node *node = selected_node(flame_of(view));

	if (node && node->kind == CALL_FUNCTION)
		selected_set_function(selected, &node->function);
	else if (node && node->kind == CALL_COMM)
		selected->scope.comm = node->comm;
	return node;
}

static void describe(struct view *view, struct description *description)
{
	const struct flame_data *data = &flame_of(view)->data;
	const struct call_node *node = selected_node(flame_of(view));

	if (!node)
		return;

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

	description->name = node_text(data, node);
	description->details =
		mem_printf("%.1f%%, self %.1f%%%s%s  %s", share_of(&data->tree, node->total.weight),
			   share_of(&data->tree, node->self.weight), load ?: "", change ?: "",
			   dso			    ? dso_label(&data->profile->labels, dso)
			   : node->kind == CALL_CUT ? "stacks that could not be finished"
						    : "");
}

static void deinit(struct view *view)
{
	struct flame *flame = flame_of(view);

	flame_data_deinit(&flame->data);
	array_free(&flame->layout.boxes);
}

void flame_open_within(struct app *app, char *label, const struct scope *scope)
{
	struct flame *flame = NEW(struct flame);

	flame->view.type = &flame_type;
	flame->view.search = flame->search;
	flame->view.moves_sideways = true;
	app_push(app, &flame->view, label, scope);
}

static void zoom(struct app *app, UNUSED int unused)
{
	const struct flame *outer = flame_of(app_view(app));
	const struct call_node *node = selected_node(outer);

	if (!node || node->id == outer->root_id)
		return;

	flame_open_within(app, node_text(&outer->data, node), NULL);

	struct flame *inner = flame_of(view_stack_top(&app->views));

	inner->root_id = inner->selected_id = node->id;
	inner->area = outer->area;
	memcpy(inner->search, outer->search, sizeof(inner->search));
}

static void next_match(struct app *app, int step)
{
	struct flame *flame = flame_of(app_view(app));
	const struct flame_box *from = selected_box(flame), *boxes = flame->layout.boxes.items;
	const size_t count = flame->layout.boxes.count;

	for (size_t i = 1; from && i <= count; i++) {
		const struct flame_box *box = &boxes[(from - boxes + count + i * step) % count];

		if (node_matches(&flame->data, box->node)) {
			select_box(flame, box);
			return;
		}
	}
	app_message(app, *flame->search ? "No match is wide enough to show"
					: "Nothing is marked: / marks matches");
}

static const struct action actions[] = {
	{ { { INPUT_ENTER, 0 } }, zoom, "zoom in", "zoom" },
	{ { { 'n', 1 }, { 'N', -1 } }, next_match, "next, previous match", "next" },
	{},
};

const struct view_type flame_type = {
	.title = "Flame graph",
	.name = "the flame graph (F)",
	.actions = actions,
	.hints = "\n\033/nacof[bP",
	.needs_stacks = true,
	.update = update,
	.draw = draw,
	.move = move,
	.click = click,
	.get_selected = get_selected,
	.describe = describe,
	.deinit = deinit,
};

void flame_open(struct app *app, UNUSED int unused)
{
	if (app_close(app, &flame_type))
		return;
	app_require_stacks(app);
	flame_open_within(app, mem_strdup("flame graph"), NULL);
}
