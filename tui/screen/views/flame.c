/* The flame graph, with callers above their callees. */
#include "tui/screen/panes/flame_graph.h"
#include "tui/screen/views/views.h"
#include "tui/screen/widgets/title.h"

#include <limits.h>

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
	return CONTAINER_OF(view, struct flame, view);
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
		box = flame_box_of(&flame->layout, node);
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
		flame_lay_out(&flame->layout, &flame->data.tree, root, flame->area.width);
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
	autofree char *remark = flame_data_remark(&flame->data);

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
			flame_paint(&flame->data, box->node, box == selected, &pen);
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
			box = flame_neighbour(layout, box, motion == MOVE_LEFT ? -1 : 1);
		else
			box = up ? flame_box_at(layout, box->depth - 1, box->x)
				 : flame_widest_callee(layout, box);
		select_box(flame, box);
	}
}

static bool click(struct view *view, UNUSED struct app *app, int y, int x)
{
	struct flame *flame = flame_of(view);
	const struct flame_box *box =
		rect_holds(flame->area, y, x)
			? flame_box_at(&flame->layout, flame->top + y - flame->area.y,
				       x - flame->area.x)
			: NULL;

	select_box(flame, box);
	return box;
}

static char *search_text(struct view *view)
{
	return flame_of(view)->search;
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
	const struct call_node *node = selected_node(flame_of(view));

	if (node)
		flame_describe(&flame_of(view)->data, node, description);
}

static void destroy(struct view *view)
{
	struct flame *flame = flame_of(view);

	flame_data_deinit(&flame->data);
	array_free(&flame->layout.boxes);
	free(flame);
}

static struct flame *push(struct app *app, char *label, const struct scope *scope)
{
	struct flame *flame = NEW(struct flame);

	flame->view.type = &flame_type;
	flame->view.moves_sideways = true;
	app_push(app, &flame->view, label, scope);
	return flame;
}

static void zoom(struct app *app, UNUSED int unused)
{
	const struct flame *outer = flame_of(app_view(app));
	const struct call_node *node = selected_node(outer);

	if (!node || node->id == outer->root_id)
		return;

	struct flame *inner = push(app, flame_node_text(&outer->data, node), NULL);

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

		if (flame_node_matches(&flame->data, box->node)) {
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
	.filter = search_text,
	.get_selected = get_selected,
	.describe = describe,
	.destroy = destroy,
};

void flame_open(struct app *app, UNUSED int unused)
{
	if (app_close(app, &flame_type))
		return;
	app_require_stacks(app);
	push(app, mem_strdup("flame graph"), NULL);
}

void flame_open_within(struct app *app, char *label, const struct scope *scope)
{
	push(app, label, scope);
}
