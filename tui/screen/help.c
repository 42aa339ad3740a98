/* The help screen, made from the tables that define the keys. */
#include "tui/screen/actions.h"
#include "tui/screen/views/views.h"

enum {
	KEYS_WIDTH = 14,
	COLUMN_MIN_WIDTH = 39, /* two fit in 80 */
	COLUMN_MAX_WIDTH = 50,
	COLUMN_LIMIT = 4,
};

static const struct {
	const char *term, *meaning;
} terms[] = {
	{ "share", "part of the scope's work; idle time is left out" },
	{ "children", "the same, with all that it calls" },
	{ "(inlined) (i)", "the compiler put the function's code into its caller" },
	{ "CPU%", "as in top: 100 is one CPU" },
	{ "wait%", "100 is one thread that waits all the time" },
	{ "change", "since the baseline: in CPU% or events/s, or in share if marked %" },
	{ "-", "not measured" },
	{ "~", "an estimate: counted for a part of the time, or a total divided among CPUs" },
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

static void add_all(struct column_flow *flow)
{
	add_actions(flow, overview_type.title, overview_type.actions);
	for (const struct action_group *group = general_actions; group->title; group++)
		add_actions(flow, group->title, group->actions);
	for (const struct view_type *const *type = views_with_keys + 1; *type; type++)
		add_actions(flow, (*type)->title, (*type)->actions);
	add_heading(flow, "Figures");
	for (size_t i = 0; i < COUNT_OF(terms); i++)
		add_entry(flow, terms[i].term, terms[i].meaning);
}

static int paint(UNUSED struct app *app, struct rect area, int first_line)
{
	const int columns = CLAMP(area.width / COLUMN_MIN_WIDTH, 1, COLUMN_LIMIT);
	struct column_flow flow = { area, first_line, columns,
				    .column_width = MIN(area.width / columns, COLUMN_MAX_WIDTH) };
	int lines = 0;

	add_all(&flow);
	for (int i = 0; i < columns; i++)
		lines = MAX(lines, flow.lines[i]);
	return lines;
}

void help_open(struct app *app, UNUSED int unused)
{
	static const struct page page = { "Keys", "help", paint };

	pager_open(app, &page);
}
