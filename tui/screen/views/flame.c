/* The flame graph, with callers above their callees. */
#include "core/base/text.h"
#include "core/query/call_path.h"
#include "tui/reports/columns.h"
#include "tui/reports/flame_graph.h"
#include "tui/reports/flame_layout.h"
#include "tui/screen/views/views.h"

#include <limits.h>

struct flame_data {
	const struct profile *profile;
	uint64_t version;	  /* of all that the graph was made from */
	struct flame_graph graph; /* empty if there is nothing to show */
	char searched[FILTER_SIZE];
	struct idmap matches; /* by a node's key: 2 if its name has that text, else 1 */
	uint64_t matched_weight;
};

/* What is known of a box besides its place. */
struct box_facts {
	uint32_t before; /* its node in the baseline's tree, or NO_INDEX */
	bool marked;	 /* it matches, or is a fold that hides a match */
};

struct flame {
	struct view view;
	uint64_t generation;
	struct flame_data data;
	struct flame_layout layout;
	ARRAY(struct box_facts) facts;
	struct call_path root, selection;
	bool selects_fold; /* that starts at the selection; else its frame must show */
	const struct flame_box *selected; /* NULL if there are no boxes */
	char search[FILTER_SIZE];
	int top;	  /* the row on the first line */
	struct rect area; /* as last drawn */
	int height;	  /* the area's while the footer is short */
};

static void flame_data_deinit(struct flame_data *data)
{
	flame_graph_deinit(&data->graph);
	idmap_deinit(&data->matches);
}

/* Returns whether anything has changed, which on a frozen screen is seldom. */
static bool flame_data_renew(struct flame_data *data, struct profile *profile)
{
	const struct query query =
		profile_query(profile, KEY_BIT(session_stack_key(profile->session)));
	const uint64_t version =
		hash_mix(hash_mix(profile->scope_generation, span_version(query.span)),
			 span_version(&profile->baseline));
	struct query before = query;

	before.span = &profile->baseline;
	if (profile_has_stacks(profile)) {
		profile_prepare(profile, &query);
		profile_prepare(profile, &before);
	}
	if (version == data->version && !data->graph.tree.awaits_names &&
	    !data->graph.before.awaits_names)
		return false;
	flame_data_deinit(data);
	*data = (struct flame_data){ profile, .version = version };
	if (profile_has_stacks(profile))
		flame_graph_init(&data->graph, &query, &profile->totals,
				 period_has_baseline(&profile->period) ? before.span : NULL);
	return true;
}

static char *node_text(const struct flame_data *data, const struct call_node *node)
{
	return flame_node_text(node, data->profile->options->demangle);
}

static bool node_matches(const struct call_node *node, void *context)
{
	struct flame_data *data = context;

	if (!*data->searched || node->kind == CALL_ROOT)
		return false;

	struct idmap_entry *known = idmap_put(&data->matches, node->key);

	if (!known->number) {
		autofree char *name = node_text(data, node);

		known->number = 1 + (strcasestr(name, data->searched) != NULL);
	}
	return known->number == 2;
}

/* Returns whether the text is new. */
static bool flame_data_search(struct flame_data *data, const char *text)
{
	if (text_equal(text, data->searched))
		return false;
	snprintf(data->searched, sizeof(data->searched), "%s", text);
	idmap_deinit(&data->matches);
	data->matched_weight = *text ? calltree_weigh(&data->graph.tree, node_matches, data) : 0;
	return true;
}

/* For the title: what the colours mean, or how much matches. */
static char *remark_of(const struct flame_data *data)
{
	if (!data->graph.tree.nodes.count)
		return NULL;
	if (*data->searched)
		return mem_printf("%.1f%% matches",
				  flame_share(&data->graph, data->matched_weight));
	if (flame_graph_compares(&data->graph))
		return mem_strdup("red: more than at the baseline, green: less");
	if (period_has_baseline(&data->profile->period))
		return why_incomparable(&data->profile->totals, &data->graph.totals_before, true);

	autofree char *inlined = data->graph.tree.with_inlined
					 ? mem_printf(", %sinlined", glyphs->inlined_edge)
					 : NULL;

	return mem_printf("%s: user, blue: kernel%s",
			  data->profile->labels.has_packages ? "green: runtime, warm" : "warm",
			  inlined ?: "");
}

static const struct call_node *node_of(const struct flame *flame, const struct flame_box *box)
{
	return &flame->data.graph.tree.nodes.items[box->node];
}

static struct box_facts *facts_of(const struct flame *flame, const struct flame_box *box)
{
	return &flame->facts.items[box - flame->layout.boxes.items];
}

static enum style style_of(const struct flame *flame, const struct flame_box *box, const char *name)
{
	if (box == flame->selected)
		return STYLE_FLAME_SELECTED;
	if (facts_of(flame, box)->marked)
		return STYLE_FLAME_MATCH;
	if (box->folded)
		return STYLE_FLAME_FOLD;
	return STYLE_FLAME + flame_colour_of(&flame->data.graph, node_of(flame, box),
					     facts_of(flame, box)->before, name);
}

static const struct flame_box *last_folded(const struct flame *flame, const struct flame_box *box)
{
	while (flame_box_next_folded(&flame->layout, box))
		box = flame_box_next_folded(&flame->layout, box);
	return box;
}

/* As many of the fold's last names as fit, since those say where its callee was called. */
static void draw_folded_names(const struct flame *flame, const struct flame_box *fold,
			      enum style style, struct pen *pen)
{
	enum {
		NAME_COLUMNS = 36,
		FEWEST_COLUMNS = 10
	};
	const int room = pen_remaining(pen) - text_columns(glyphs->ellipsis) - 3;
	const struct flame_box *box = last_folded(flame, fold);
	autofree char *names = NULL;
	uint32_t count = 0;

	for (; room >= FEWEST_COLUMNS && count < fold->folded;
	     count++, box = &flame->layout.boxes.items[box->parent]) {
		autofree char *whole = node_text(&flame->data, node_of(flame, box));
		autofree char *name =
			name_fit(whole, function_is_in_package(&node_of(flame, box)->function),
				 MIN(NAME_COLUMNS, room));
		autofree char *longer = names ? mem_printf("%s %s %s", name, glyphs->crumb, names)
					      : mem_strdup(name);

		if (names && text_columns(longer) > room)
			break;
		free(names);
		names = TAKE(longer);
	}
	if (!names)
		return;
	pen_text(pen, style, ": ");
	if (count < fold->folded && !text_after(names, glyphs->ellipsis))
		pen_printf(pen, style, "%s ", glyphs->ellipsis);
	pen_text(pen, style, names);
}

static void draw_fold(const struct flame *flame, const struct flame_box *box, struct pen *pen)
{
	static const char *const words[] = { " frames folded", " folded" };
	const enum style style = style_of(flame, box, "");
	autofree char *count = mem_printf("%u", box->folded);

	pen_text(pen, style, glyphs->fold);
	if (text_columns(count) <= pen_remaining(pen))
		pen_text(pen, style, count);
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if (text_columns(words[i]) <= pen_remaining(pen)) {
			pen_text(pen, style, words[i]);
			draw_folded_names(flame, box, style, pen);
			break;
		}
	}
	pen_fill(pen, style, glyph_of_block());
}

static void draw_box(const struct flame *flame, const struct flame_box *box, struct pen *pen)
{
	const struct call_node *node = node_of(flame, box);
	autofree char *name = node_text(&flame->data, node);
	const enum style style = style_of(flame, box, name);
	const char *mark = namesakes_mark(&flame->data.profile->labels.functions, &node->function)
				   ?: flame_node_inlining(node);

	pen_text(pen, style, node->inlined_weight ? glyphs->inlined_edge : glyphs->edge);
	if (pen_remaining(pen) > 1)
		pen_name(pen, style, name, function_is_in_package(&node->function));
	pen_text(pen, style, " ");
	if (text_columns(mark) <= pen_remaining(pen))
		pen_text(pen, style, mark);
	pen_fill(pen, style, glyph_of_block());
}

static struct flame *flame_of(struct view *view)
{
	return VIEW_AS(struct flame, view);
}

static void find_facts(struct flame *flame)
{
	struct flame_data *data = &flame->data;

	flame->facts.count = 0;
	array_each(box, &flame->layout.boxes) {
		const struct call_node *node = node_of(flame, box);
		const uint32_t before = flame_match(
			&data->graph, box->node,
			box->parent == NO_INDEX ? NO_INDEX
						: flame->facts.items[box->parent].before);

		array_push(&flame->facts, (struct box_facts){ .before = before });
		flame->facts.items[box->shown_as].marked |= node_matches(node, data);
	}
}

static void lay_out(struct flame *flame)
{
	struct calltree *tree = &flame->data.graph.tree;
	uint32_t root = NO_INDEX, selected = NO_INDEX;
	const bool has_root = tree->nodes.count && call_path_follow(&flame->root, tree, &root);
	const bool has_selected = has_root && call_path_follow(&flame->selection, tree, &selected);

	flame_layout_renew(&flame->layout, tree, has_root ? root : NO_INDEX,
			   has_selected && !flame->selects_fold ? selected : NO_INDEX,
			   flame->area.width, flame->height);
	find_facts(flame);

	/* While the selected node is missing or too narrow to show, its nearest caller is used. */
	autofree bool *on_path = mem_alloc(tree->nodes.count, sizeof(*on_path));

	for (; selected != NO_INDEX; selected = tree->nodes.items[selected].parent)
		on_path[selected] = true;
	flame->selected = NULL;
	array_each(box, &flame->layout.boxes)
		if (on_path[box->node])
			flame->selected = flame_box_shown(&flame->layout, box);
}

static void select_box(struct flame *flame, const struct flame_box *box)
{
	if (!box)
		return;
	flame->selected = box;
	flame->selects_fold = box->folded;
	call_path_set(&flame->selection, &flame->data.graph.tree, box->node);
}

static void update(struct view *view, struct app *app)
{
	struct flame *flame = flame_of(view);
	const bool changed = profile_changed_since(&app->profile, &flame->generation) &&
			     flame_data_renew(&flame->data, &app->profile);
	const bool searched = flame_data_search(&flame->data, flame->search);

	if (changed)
		lay_out(flame);
	else if (searched)
		find_facts(flame);
}

/* A long name or a message in the footer takes lines for a moment, and must not cause folds. */
static void fit(struct flame *flame, struct rect area)
{
	const bool resized = area.width != flame->area.width || area.height > flame->height ||
			     area.height < flame->height / 2;

	flame->area = area;
	if (resized) {
		flame->height = area.height;
		lay_out(flame);
	}
}

static void draw_boxes(struct flame *flame, struct rect area)
{
	/* Callees are what one looks for, so most lines go to those of the selection. */
	flame->top = MAX(flame->top, flame->selected->row - area.height / 3);
	flame->top = CLAMP(MIN(flame->top, flame->layout.rows - area.height), 0,
			   MAX(flame->selected->row - (area.height > 2), 0));
	array_each(box, &flame->layout.boxes) {
		if (flame_box_shown(&flame->layout, box) != box)
			continue;

		const struct rect columns = { area.y, area.x + box->x, area.height, box->width };
		struct pen pen = pen_at(columns, box->row - flame->top);
		struct pen below = pen_at(columns, box->row + 1 - flame->top);

		if (pen_remaining(&pen) > 0)
			(box->folded ? draw_fold : draw_box)(flame, box, &pen);
		/* Beside its callee, what stays inside the fold must not look like time in it. */
		if (box->folded)
			pen_fill(&below, STYLE_FLAME_FOLD, glyphs->hidden);
	}
}

static void draw(struct view *view, struct app *app, struct rect area)
{
	struct flame *flame = flame_of(view);
	autofree char *remark = remark_of(&flame->data);
	struct rect title = rect_take_top(&area, 1);
	struct hidden_rows hidden = {};

	fit(flame, area);
	if (flame->selected) {
		draw_boxes(flame, area);
		hidden.above = flame->top;
		hidden.below = MAX(flame->layout.rows - flame->top - area.height, 0);
	} else {
		pane_draw_empty(&app->profile, area, true);
	}

	const bool of_memory = app->profile.event && app->profile.event->counts_bytes;

	title_draw(&title,
		   (struct title){ of_memory ? "Flame graph of new memory that stays"
					     : app->profile.mode->flame_title,
				   flame->search, remark, .focused = true, .hidden = hidden });
}

static void move(struct view *view, enum motion motion)
{
	struct flame *flame = flame_of(view);
	const struct flame_layout *layout = &flame->layout;
	const bool up = motion == MOVE_UP || motion == MOVE_PAGE_UP || motion == MOVE_FIRST;
	const struct flame_box *reached = NULL;
	int steps = motion >= MOVE_FIRST     ? INT_MAX
		    : motion >= MOVE_PAGE_UP ? MAX(flame->area.height / 2, 1)
					     : 1;

	for (const struct flame_box *box = flame->selected; box && steps; steps--) {
		if (motion == MOVE_LEFT || motion == MOVE_RIGHT)
			box = flame_box_beside(layout, box, motion == MOVE_LEFT ? -1 : 1);
		else
			box = up ? flame_box_above(layout, box) : flame_box_below(layout, box);
		reached = box ?: reached;
	}
	select_box(flame, reached);
}

static bool click(struct view *view, UNUSED struct app *app, int y, int x)
{
	struct flame *flame = flame_of(view);
	const struct flame_box *box =
		rect_contains(flame->area, y, x)
			? flame_box_at(&flame->layout, flame->top + y - flame->area.y,
				       x - flame->area.x)
			: NULL;

	select_box(flame, box);
	return box;
}

/* A fold stands for its last frame. */
static bool get_selected(struct view *view, struct selected_row *selected)
{
	const struct flame *flame = flame_of(view);
	const struct call_node *node =
		flame->selected ? node_of(flame, last_folded(flame, flame->selected)) : NULL;

	if (node && node->kind == CALL_FUNCTION)
		selected_set_function(selected, &node->function);
	else if (node && node->kind == CALL_COMM)
		selected->scope.comm = node->comm;
	return node;
}

static void describe_fold(const struct flame *flame, struct description *description)
{
	const struct flame_graph *graph = &flame->data.graph;
	const struct flame_box *fold = flame->selected;
	const uint64_t weight = node_of(flame, fold)->total.weight;
	const uint64_t passing =
		node_of(flame, flame_box_below(&flame->layout, fold))->total.weight;

	description->name = mem_printf("%u frames folded", fold->folded);
	description->details =
		mem_printf("%.1f%%, %.1f%% stays inside  Enter unfolds them",
			   flame_share(graph, weight), flame_share(graph, weight - passing));
}

static void describe_frame(const struct flame *flame, struct description *description)
{
	const struct flame_data *data = &flame->data;
	const struct call_node *node = node_of(flame, flame->selected);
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
		: data->profile->event && data->profile->event->counts_bytes
			? mem_printf("  %s/s",
				     number_bytes(table_measure(&data->profile->totals,
								&node->total, MEASURE_RATE))
					     .text)
			: NULL;
	autofree char *change =
		flame_graph_compares(&data->graph)
			? mem_printf("  change %s%s",
				     change_text(
					     data->graph.measure,
					     flame_change(&data->graph, node,
							  facts_of(flame, flame->selected)->before))
					     .text,
				     data->graph.measure == MEASURE_RATE ? "/s" : "")
			: NULL;

	description->name = node_text(data, node);
	description->path = node->function.file ? function_place(&node->function) : NULL;
	description->dotted = function_is_in_package(&node->function);
	description->details = mem_printf(
		"%s%s%.1f%%, self %.1f%%%s%s  %s", flame_node_inlining(node),
		node->inlined_weight ? "  " : "", flame_share(&data->graph, node->total.weight),
		flame_share(&data->graph, node->self.weight), load ?: "", change ?: "",
		dso			 ? dso_label(&data->profile->labels, dso)
		: node->kind == CALL_CUT ? "stacks that could not be finished"
					 : "");
}

static void describe(struct view *view, struct description *description)
{
	const struct flame *flame = flame_of(view);

	if (flame->selected)
		(flame->selected->folded ? describe_fold : describe_frame)(flame, description);
}

static void deinit(struct view *view)
{
	struct flame *flame = flame_of(view);

	flame_data_deinit(&flame->data);
	flame_layout_deinit(&flame->layout);
	array_free(&flame->facts);
	array_free(&flame->root.steps);
	array_free(&flame->selection.steps);
}

void flame_open_within(struct app *app, char *label, const struct scope *scope)
{
	struct flame *flame = NEW(struct flame);

	flame->view.type = &flame_type;
	flame->view.search = flame->search;
	flame->view.moves_sideways = true;
	app_push(app, &flame->view, label, scope);
}

/* Selects the box's frame, and takes it out of any fold. */
static void show_frame(struct flame *flame, const struct flame_box *box)
{
	select_box(flame, box);
	flame->selects_fold = false;
	lay_out(flame);
}

static void zoom(struct app *app, UNUSED int unused)
{
	struct flame *outer = flame_of(app_view(app));
	const struct flame_box *box = outer->selected;

	if (box && box->folded) {
		flame_layout_unfold(&outer->layout, box);
		show_frame(outer, box);
		return;
	}
	if (!box || (size_t)box->depth == outer->root.steps.count)
		return;

	struct call_path root = {}, selection = {};

	call_path_set(&root, &outer->data.graph.tree, box->node);
	call_path_set(&selection, &outer->data.graph.tree, box->node);
	flame_open_within(app, node_text(&outer->data, node_of(outer, box)), NULL);

	struct flame *inner = flame_of(view_stack_top(&app->views));

	inner->view.label_is_dotted = function_is_in_package(&node_of(outer, box)->function);
	inner->root = root;
	inner->selection = selection;
	inner->layout.unfolded = outer->layout.unfolded;
	memcpy(inner->search, outer->search, sizeof(inner->search));
}

static void toggle_folds(struct app *app, UNUSED int unused)
{
	struct flame *flame = flame_of(app_view(app));
	const uint32_t folded = flame->layout.folded;

	flame_layout_toggle_folds(&flame->layout);
	flame->selects_fold = !folded;
	lay_out(flame);
	if (!folded && !flame->layout.folded)
		app_message(app, "No chain of calls here is long enough to fold");
}

static void next_match(struct app *app, int step)
{
	struct flame *flame = flame_of(app_view(app));
	const struct flame_box *from = flame->selected, *boxes = flame->layout.boxes.items;
	const size_t count = flame->layout.boxes.count;

	if (!*flame->search) {
		finding_seek(app, step);
		return;
	}
	/* The first frame of a selected fold has not been visited. */
	for (size_t i = !(from && from->folded); from && i <= count; i++) {
		const struct flame_box *box = &boxes[(from - boxes + count + i * step) % count];

		if (node_matches(node_of(flame, box), &flame->data)) {
			show_frame(flame, box);
			return;
		}
	}
	app_message(app, "No match is wide enough to show");
}

static const struct action actions[] = {
	{ { { INPUT_ENTER, 0 } }, zoom, "zoom in; open a fold", "zoom" },
	{ { { 'u', 0 } }, toggle_folds, "unfold all; fold again", "unfold" },
	{ { { 'n', 1 }, { 'N', -1 } },
	  next_match,
	  "next, previous match; with no search, finding",
	  "next" },
	{},
};

const struct view_type flame_type = {
	.title = "Flame graph",
	.name = "the flame graph (F)",
	.actions = actions,
	.hints = "\n\033u/oxnacf[bP",
	.needs_stacks = true,
	.update = update,
	.draw = draw,
	.move = move,
	.click = click,
	.get_selected = get_selected,
	.describe = describe,
	.deinit = deinit,
};

const struct call_path *flame_zoom(struct view *view)
{
	return view->type == &flame_type && flame_of(view)->root.steps.count ? &flame_of(view)->root
									     : NULL;
}

void flame_open(struct app *app, UNUSED int unused)
{
	if (app_close(app, &flame_type))
		return;
	app_require_stacks(app);
	flame_open_within(app, mem_strdup("flame graph"), NULL);
}
