/* The help screen, made from the tables that define the keys, and from the glossary. */
#include "core/base/text.h"
#include "tui/screen/actions.h"
#include "tui/screen/glossary.h"
#include "tui/screen/views/views.h"

enum {
	KEYS_WIDTH = 14,
	COLUMN_MIN_WIDTH = 39, /* two fit in 80 */
	COLUMN_MAX_WIDTH = 50,
	COLUMN_LIMIT = 4,
};

/* Each section goes under the shortest column, so the first ones are all at the top. */
struct column_flow {
	struct rect area;
	int first_line;
	int columns, column_width;
	int column, lines[COLUMN_LIMIT];
};

static struct rect column_area(const struct column_flow *flow)
{
	return (struct rect){ flow->area.y, flow->area.x + flow->column * flow->column_width,
			      flow->area.height, flow->column_width - 1 };
}

static void add_heading(struct column_flow *flow, const char *title)
{
	flow->column = 0;
	for (int i = 1; i < flow->columns; i++)
		if (flow->lines[i] < flow->lines[flow->column])
			flow->column = i;

	int *line = &flow->lines[flow->column];

	*line += *line > 0;

	struct pen pen = pen_at(column_area(flow), (*line)++ - flow->first_line);

	pen_text(&pen, STYLE_FOCUS, title);
}

static void add_entry(struct column_flow *flow, const char *term, const char *meaning)
{
	int *line = &flow->lines[flow->column];
	struct rect area = column_area(flow);
	const struct rect words =
		rect_take_right(&area, area.width - MIN(KEYS_WIDTH, area.width / 2));
	struct pen pen = pen_at(area, *line - flow->first_line);

	/* A long term has a line to itself. */
	if (text_columns(term) >= area.width)
		pen = pen_at(column_area(flow), (*line)++ - flow->first_line);
	pen_text(&pen, STYLE_STRONG, term);
	*line += text_wrap(words, *line - flow->first_line, STYLE_PLAIN, meaning);
}

static void add_actions(struct column_flow *flow, const char *title, const struct action *actions)
{
	add_heading(flow, title);
	for (const struct action *action = actions; action->run; action++) {
		char keys[COUNT_OF(action->bindings) * sizeof(struct key_label)] = "";

		for (size_t i = 0; i < COUNT_OF(action->bindings) && action->bindings[i].key; i++)
			snprintf(keys + strlen(keys), sizeof(keys) - strlen(keys), "%s%s",
				 i ? " " : "", input_label(action->bindings[i].key).text);
		add_entry(flow, keys, action->help);
	}
}

static void add_terms(struct column_flow *flow, const char *title,
		      const struct glossary_entry *terms)
{
	add_heading(flow, title);
	for (; terms->word; terms++)
		add_entry(flow, terms->word, terms->meaning);
}

static const struct grid *grid_at(struct view *view, size_t index)
{
	if (view->type->grid_at)
		return view->type->grid_at(view, index);
	return index ? NULL : view->grid;
}

static void add_columns(struct column_flow *flow, const struct app *app, struct view *view)
{
	CLEANUP(stringset_deinit) struct stringset listed = {};
	const struct grid *grid;
	uint32_t number;

	for (size_t i = 0; (grid = grid_at(view, i)); i++)
		array_each(column, &grid->columns) {
			if (!*column->title || stringset_find(&listed, column->title, &number))
				continue;
			if (!listed.texts.count)
				add_heading(flow, "Columns of this view");
			stringset_add(&listed, column->title);
			add_entry(flow, column->title,
				  column_meaning(app->profile.options, column->title)
					  ?: "not explained");
		}
}

/* What belongs to the view that was open comes first. */
static void add_all(struct column_flow *flow, const struct app *app)
{
	struct view *view = app->views.items[app->views.count - 2];
	const struct view_type *own = view->type == &source_type ? &annotation_type : view->type;

	add_actions(flow, own->title, own->actions);
	if (own == &flame_type)
		add_terms(flow, "Words of this view", flame_terms);
	else if (own == &findings_type)
		add_terms(flow, "Words of this view", finding_terms);
	add_columns(flow, app, view);
	for (const struct action_group *group = general_actions; group->title; group++)
		add_actions(flow, group->title, group->actions);
	if (app->profile.mode == &off_cpu_mode)
		add_terms(flow, "Reasons for waits", reason_terms);
	add_terms(flow, "Words in the header", header_terms);
	add_terms(flow, "The time line", timeline_terms);
	add_terms(flow, "Words in the panes", cell_terms);
	for (const struct view_type *const *type = views_with_keys; *type; type++)
		if (*type != own)
			add_actions(flow, (*type)->title, (*type)->actions);
}

static int paint(struct app *app, struct rect area, int first_line)
{
	const int columns = CLAMP(area.width / COLUMN_MIN_WIDTH, 1, COLUMN_LIMIT);
	struct column_flow flow = { area, first_line, columns,
				    .column_width = MIN(area.width / columns, COLUMN_MAX_WIDTH) };
	int lines = 0;

	add_all(&flow, app);
	for (int i = 0; i < columns; i++)
		lines = MAX(lines, flow.lines[i]);
	return lines;
}

void help_open(struct app *app, UNUSED int unused)
{
	static const struct page page = { "Keys and words", "help", paint };

	pager_open(app, &page);
}
