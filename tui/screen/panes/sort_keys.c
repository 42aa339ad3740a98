#include "tui/screen/panes/sort_keys.h"

#include "core/base/text.h"
#include "core/query/waits.h"

enum {
	NAME_MIN_WIDTH = 15, /* the longest that a thread's name can be */
	DSO_MIN_WIDTH = 3,   /* columns of a DSO's name that its mark never displaces */
	PACKAGE_WIDTH = 14,  /* the runtime's label takes up to nine columns */
};

static char *short_cgroup(UNUSED const struct column *column, const struct row_view *view)
{
	const char *path = row_thread(view->row)->cgroup;

	return path ? cgroup_label(path) : NULL;
}

static char *usual_waker(UNUSED const struct column *column, const struct row_view *view)
{
	return row_text(view->row, row_was_released(view->row) ? KEY_WAKER_CALLER : KEY_WAKER,
			view->demangle);
}

static const struct column usual_waker_column = { "woken by", .text = usual_waker,
						  .key = KEY_WAKER_CALLER };
static const struct column cgroup_column = { "cgroup", .text = short_cgroup, .key = KEY_CGROUP };

/* The name is cut before the mark that tells two DSOs of one name apart. */
static void draw_dso(const struct key_cell *cell, struct pen *pen)
{
	const struct dso *dso = cell->dso;
	const char *mark = text_after(cell->text, dso->name) ?: "";
	const int width = MAX(pen_remaining(pen) - text_columns(mark),
			      DSO_MIN_WIDTH + text_columns(glyphs->ellipsis));
	const enum style style = dso_is_kernel(dso) ? STYLE_KERNEL : cell->style;
	struct pen name = pen_take(pen, MIN(text_columns(dso->name), width));

	pen_text(&name, style, dso->name);
	pen_text(pen, style, mark);
}

static bool shows_symbols(const struct grid *grid)
{
	array_each(column, &grid->columns)
		if (column->data == key_column(KEY_SYMBOL) ||
		    column->data == key_column(KEY_FUNCTION))
			return column->width;
	return false;
}

/* The name is cut before the mark, unless little of it would be left. */
static void draw_function(const struct key_cell *cell, struct pen *pen)
{
	const char *mark = inlining_text(cell->copies);

	if (*mark && pen_remaining(pen) - text_columns(mark) <
			     MIN(text_columns(cell->text) + 1, 2 * NAME_MIN_WIDTH))
		mark = "(i)";
	mark = cell->mark ?: mark;

	const int kept = MIN(text_columns(cell->text), pen_remaining(pen) * 2 / 5);
	struct pen name = *pen;

	name.end = MAX(name.end - (*mark ? text_columns(mark) + 1 : 0), name.x + kept);
	pen_name(&name, cell->style, cell->text, cell->dotted);
	pen->x = name.x;
	if (*mark) {
		pen_text(pen, STYLE_FAINT, " ");
		/* Namesakes in one file differ in the line at its end, and others at its start. */
		(strchr(mark, ':') ? pen_tail : pen_text)(pen, STYLE_FAINT, mark);
	}
}

/* The text of an unknown line names the function, which a symbol column would repeat. */
static void draw_source_line(const struct key_cell *cell, struct pen *pen)
{
	if (!text_after(cell->text, "??:0"))
		pen_tail(pen, STYLE_PLAIN, cell->text);
	else
		pen_text(pen, STYLE_FAINT, shows_symbols(cell->grid) ? "??:0" : cell->text);
}

/* Every field may be left out. */
static const struct key_display {
	struct grid_widths widths;
	const struct column *column; /* in place of the reports' */
	/* How text that is too long is cut; by default at its end. */
	void (*write)(struct pen *pen, enum style style, const char *text);
	void (*draw)(const struct key_cell *cell, struct pen *pen); /* in place of write */
	enum style style;
	bool names_top_process; /* in the footer */
} displays[KEY_COUNT] = {
	[KEY_DSO] = { { 10, 32, 1 }, .draw = draw_dso },
	[KEY_SYMBOL] = { { 16, 100, 3 }, .draw = draw_function },
	[KEY_FUNCTION] = { { 16, 100, 3 }, .draw = draw_function },
	[KEY_COMM] = { .widths = { 10, 15, 3 } },
	[KEY_CMDLINE] = { .widths = { 24, 200, 3 } },
	[KEY_CPU] = { .widths.min = 4 },
	[KEY_CORE] = { .widths.min = 11 },
	[KEY_SOCKET] = { .widths.min = 3 },
	[KEY_NODE] = { .widths.min = 3 },
	[KEY_CGROUP] = { .column = &cgroup_column, .write = pen_tail, .names_top_process = true },
	[KEY_SRCLINE] = { { 20, 60, 2 }, .draw = draw_source_line },
	[KEY_SYMBOL_DADDR] = { .widths = { 20, 60, 2 } },
	[KEY_DCACHELINE] = { .widths = { 26, 60, 2 } },
	[KEY_REASON] = { .widths.min = 9, .style = STYLE_WARM, .names_top_process = true },
	[KEY_WAKER] = { .widths = { 10, 15, 3 } },
	[KEY_CALLER] = { { 16, 60, 3 }, .draw = draw_function },
	[KEY_WAKER_CALLER] = { { 12, 40, 2 }, .draw = draw_function },
};

static struct grid_column *add_column(struct grid *grid, const struct column *column,
				      struct grid_widths widths, enum column_priority priority)
{
	static const struct grid_widths id_widths = { .min = 7 }, text_widths = { 10, 60, 1 };

	if (!widths.min)
		widths = column->is_id ? id_widths : text_widths;
	if (priority == PRIORITY_NAME && widths.growth)
		widths.min = MAX(widths.min, NAME_MIN_WIDTH);
	return grid_add_column(
		grid, (struct grid_column){ column->title, .data = column,
					    .sort = column->is_id ? SORT_RISING : SORT_TEXT,
					    .right = column->is_id, .widths = widths,
					    .priority = priority });
}

void keys_add_columns(struct grid *grid, const struct pane_spec *spec, const struct query *query,
		      const struct labels *labels)
{
	/* A pane of processes has columns of its own. */
	for (size_t i = 0; spec->keys != KEY_BIT(KEY_PID) && i < spec->shown.count; i++) {
		const enum key key = spec->shown.keys[i];
		const bool own = spec->keys & KEY_BIT(key);
		const enum column_priority priority = i == 0 ? PRIORITY_NAME
						      : own  ? PRIORITY_KEY
							     : PRIORITY_IMPLIED;
		const struct column *column = displays[key].column ?: key_column(key);
		struct grid_widths widths = displays[key].widths;

		/* One column names the function that released a lock, and any other waker. */
		if (query->usual_waker && !own && key == KEY_WAKER)
			continue;
		if (query->usual_waker && key == KEY_WAKER_CALLER) {
			add_column(grid, &usual_waker_column, widths, PRIORITY_KEY)->filterable =
				true;
			continue;
		}
		if (query->usual_waker && key == KEY_COMM)
			widths = (struct grid_widths){ 8, 15, 1 };
		if (key == KEY_DSO && labels->has_packages)
			widths.min = PACKAGE_WIDTH;
		/* A filter is for symbols: it must not let a whole DSO through by its name. */
		add_column(grid, column, widths, priority)->filterable =
			i == 0 || (own && key != KEY_DSO);
	}
	if (spec->keys & KEY_BIT(KEY_DCACHELINE))
		add_column(grid, &level_column, (struct grid_widths){ .min = 1 }, PRIORITY_KEY);
	if (query->hottest)
		add_column(grid, &hottest_column, (struct grid_widths){ 14, 60, 1 },
			   PRIORITY_HOTTEST)
			->title = column_title(&hottest_column, query->event);
	if (spec->keys == KEY_BIT(KEY_DSO))
		add_column(grid, &origin_column, (struct grid_widths){ .min = 12 },
			   PRIORITY_ORIGIN);
}

void keys_draw_cell(const struct column *column, const struct key_cell *cell, struct pen *pen)
{
	const struct key_display *display = &(struct key_display){};

	if (column == &hottest_column)
		display = &displays[KEY_SYMBOL];
	else if (column == &usual_waker_column)
		display = &displays[KEY_WAKER_CALLER];
	else if (column == (displays[column->key].column ?: key_column(column->key)))
		display = &displays[column->key];
	if (column->is_id)
		pen_right(pen, cell->style, cell->text);
	else if (display->draw)
		display->draw(cell, pen);
	else
		(display->write ?: pen_text)(pen, display->style ?: cell->style, cell->text);
}

static void narrow_to_group(struct selected_row *selected, const struct row *row,
			    enum grouping grouping)
{
	CLEANUP(group_map_deinit) struct group_map map;

	group_map_init(&map, row->interval->topology, grouping);

	const struct group *group = group_map_find(&map, row->cell->cpu);

	if (group)
		selected_set_cpus(selected, &group->cpus);
}

void keys_narrow(struct selected_row *selected, const struct row *row, unsigned keys)
{
	const struct thread *thread = row_thread(row);
	struct scope *scope = &selected->scope;

	if (keys & (FUNCTION_KEYS | KEY_BIT(KEY_SRCLINE))) {
		struct function function;

		row_function(row, &function);
		selected_set_function(selected, &function);
		if (function.is_source && row->self.weight)
			scope->extent = EXTENT_INNERMOST;
	} else if (keys & KEY_BIT(KEY_DSO)) {
		selected->dso = row_dso(row);
		scope_narrow_to_dso(scope, selected->dso);
	}
	/* A caller that is still loading will turn into others, and nothing would match it. */
	if (keys & KEY_BIT(KEY_CALLER) && row_caller(row, KEY_CALLER, &selected->function) &&
	    selected->function.kind != FUNCTION_LOADING) {
		selected->has_function = true;
		selected->dso = selected->function.dso;
		scope->caller = selected->function.id;
	}
	if (keys & KEY_BIT(KEY_PID)) {
		scope->one_process = true;
		scope->pid = thread->pid;
	}
	if (keys & KEY_BIT(KEY_TID)) {
		scope->one_thread = true;
		scope->tid = thread->tid;
	}
	if (keys & KEY_BIT(KEY_COMM)) {
		scope->comm = thread->comm;
		scope->by_process_comm = false;
	}
	if (keys & KEY_BIT(KEY_CGROUP) && thread->cgroup) {
		scope->cgroup = thread->cgroup;
		scope->below_cgroup = false;
	}
	if (keys & KEY_BIT(KEY_REASON))
		scope->reason = wait_reason_of(row->interval, row->cell);
	if (keys & KEY_BIT(KEY_CPU))
		narrow_to_group(selected, row, GROUP_CPU);
	for (enum key key = 0; key < KEY_COUNT; key++)
		if (keys & KEY_BIT(key) && key_grouping(key) != GROUPING_COUNT)
			narrow_to_group(selected, row, key_grouping(key));
}

char *keys_label(const struct profile *profile, const struct row *row, unsigned keys)
{
	const struct thread *thread = row_thread(row);

	if (keys & KEY_BIT(KEY_TID))
		return mem_printf("%s-%d", thread->comm, thread->tid);
	if (keys & KEY_BIT(KEY_PID))
		return mem_printf("%s %d", thread->process_comm, thread->pid);
	if (keys & KEY_BIT(KEY_DSO))
		return mem_strdup(dso_label(&profile->labels, row_dso(row)));
	if (keys & KEY_BIT(KEY_CGROUP) && thread->cgroup)
		return cgroup_label(thread->cgroup);
	return row_text(row, __builtin_ctz(keys), profile->options->demangle) ?: mem_strdup("-");
}

static char *dso_details(const struct dso *dso)
{
	const struct symbol_info *symbols = dso_symbol_info(dso);
	const struct build_id *id = dso_build_id(dso);
	autofree char *hex = id ? build_id_text(id) : NULL;

	if (!symbols)
		return mem_strdup("its symbols are loading");
	if (symbols->advice)
		return mem_strdup(symbols->advice);
	if (dso->kind == DSO_PACKAGE)
		return mem_strdup("a package or script, named by its runtime");
	return mem_printf("symbols from %s%s%s", symbols->path ?: symbols->origin,
			  hex ? "  build id " : "", hex ?: "");
}

static char *thread_details(const struct thread *thread, unsigned keys)
{
	autofree char *process =
		keys & KEY_BIT(KEY_TID)
			? mem_printf("in %s %d  ", thread->process_comm, thread->pid)
			: NULL;
	autofree char *user = thread->uid == NO_ID ? NULL : mem_printf("uid %d  ", thread->uid);

	return mem_printf("%s%s%s%s", process ?: "", user ?: "", thread->cgroup ? "cgroup " : "",
			  thread->cgroup ?: "");
}

/* The columns are narrow, so this has both functions' names in full. */
static bool describe_wait(const struct row *row, bool demangle, struct description *description)
{
	struct function function;

	if (!row_caller(row, KEY_CALLER, &function))
		return false;
	description->name = function_text(&function, demangle);
	description->path = function_place(&function);
	description->dotted = function_is_in_package(&function);
	if (!row_was_released(row))
		return true;

	autofree char *releaser = row_text(row, KEY_WAKER_CALLER, demangle);

	description->details =
		mem_printf("woken by %s in %s", row_detail(row)->waker ?: "-", releaser);
	return false;
}

bool keys_describe(const struct profile *profile, const struct pane_spec *spec,
		   const struct row *row, struct description *description)
{
	const unsigned keys = spec->keys;
	const enum key first = spec->shown.keys[0];
	const bool demangle = profile->options->demangle;
	const struct dso *dso = row_dso(row);

	if (first == KEY_CALLER)
		return describe_wait(row, demangle, description);
	if (keys & (FUNCTION_KEYS | KEY_BIT(KEY_SRCLINE))) {
		const bool by_line = first == KEY_SRCLINE || !(keys & FUNCTION_KEYS);
		struct function function;

		row_function(row, &function);
		description->name = row_text(row,
					     by_line		? KEY_SRCLINE
					     : row->frame.frame ? KEY_FUNCTION
								: KEY_SYMBOL,
					     demangle);
		description->path = by_line && function.file ? mem_strdup(function.file)
							     : function_place(&function);
		description->dotted = !by_line && function_is_in_package(&function);
		return true;
	}
	if (keys & (KEY_BIT(KEY_PID) | KEY_BIT(KEY_TID)) &&
	    (first == KEY_COMM || first == KEY_PID || first == KEY_TID)) {
		description->name = keys_label(profile, row, keys);
		description->details = thread_details(row_thread(row), keys);
	} else if (first == KEY_DSO) {
		description->name = mem_strdup(dso->path ?: dso->name);
		description->details = dso_details(dso);
	} else {
		description->name = row_text(row, first, demangle);
		if (!description->name && key_table[first].subject == KEY_OF_DATA)
			description->name =
				mem_strdup("samples that were taken with no data address");
	}
	return displays[first].names_top_process;
}
