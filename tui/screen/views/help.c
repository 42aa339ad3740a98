/* The keys, from the tables that define them. */
#include "tui/screen/actions.h"
#include "tui/screen/views/pager.h"
#include "tui/screen/views/views.h"

enum {
	KEYS_WIDTH = 15,
	COLUMN_WIDTH = 39, /* two fit in 80 */
	COLUMN_MOST = 60,
};

static const struct {
	const char *term, *meaning;
} terms[] = {
	{ "share", "part of the scope's work; idle time is left out" },
	{ "children", "the same, with all that it calls" },
	{ "CPU%", "as in top: 100 is one CPU" },
	{ "wait%", "100 is one thread that waits all the time" },
	{ "change", "in CPU% since the baseline" },
	{ "-", "not measured" },
	{ "~", "an estimate, counted for a part of the time" },
};

/* Sections run down one column and on into the next. */
struct flow {
	struct rect area;
	int first_line;
	int columns, column_width, column_lines;
	int column, line, deepest;
};

static struct rect column_area(const struct flow *flow)
{
	return (struct rect){ flow->area.y, flow->area.x + flow->column * flow->column_width,
			      flow->area.height, flow->column_width - 1 };
}

static void add_heading(struct flow *flow, const char *title)
{
	if (flow->line >= flow->column_lines && flow->column + 1 < flow->columns) {
		flow->column++;
		flow->line = 0;
	}
	flow->line += flow->line > 0;

	struct pen pen = pen_at(column_area(flow), flow->line++ - flow->first_line);

	pen_text(&pen, STYLE_FOCUS, title);
}

static void add_entry(struct flow *flow, const char *term, const char *meaning)
{
	struct rect area = column_area(flow);
	struct pen pen = pen_at(area, flow->line - flow->first_line);
	const struct rect words =
		rect_take_right(&area, area.width - MIN(KEYS_WIDTH, area.width / 3));

	pen_text(&pen, STYLE_STRONG, term);
	flow->line += text_columns(term) >= area.width;
	flow->line += text_wrap(words, flow->line - flow->first_line, STYLE_PLAIN, meaning);
	flow->deepest = MAX(flow->deepest, flow->line);
}

static void add_actions(struct flow *flow, const char *title, const struct action *actions)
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

static void add_all(struct flow *flow)
{
	static const struct view_type *const views[] = { &callers_type, &flame_type,
							 &annotation_type, &chooser_type };

	add_actions(flow, overview_type.title, overview_type.actions);
	for (const struct action_group *group = general_actions; group->title; group++)
		add_actions(flow, group->title, group->actions);
	for (size_t i = 0; i < COUNT_OF(views); i++)
		add_actions(flow, views[i]->title, views[i]->actions);
	add_heading(flow, "Figures");
	for (size_t i = 0; i < COUNT_OF(terms); i++)
		add_entry(flow, terms[i].term, terms[i].meaning);
}

static int paint(UNUSED struct app *app, struct rect area, int first_line)
{
	const int columns =
		CLAMP(area.width / COLUMN_WIDTH, 1, 2) + (area.width >= 3 * COLUMN_MOST);
	const int width = MIN(area.width / columns, COLUMN_MOST);
	struct flow trial = { .columns = 1, .column_width = width };

	add_all(&trial);

	struct flow flow = { area, first_line, columns, width,
			     .column_lines = trial.deepest / columns - 2 };

	add_all(&flow);
	return flow.deepest;
}

void help_open(struct app *app, UNUSED int unused)
{
	static const struct page page = { "Keys", "help", paint };

	pager_open(app, &page);
}
