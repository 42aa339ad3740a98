/* Which columns a pane of samples has, how wide they are, and which go first. */
#include "tui/screen/panes/sample_parts.h"

/* A narrow pane drops the earlier ones. */
enum rank {
	RANK_TREND,
	RANK_ORIGIN,
	RANK_ASIDE, /* not a key of the rows, but follows from one */
	RANK_HOTTEST,
	RANK_CHILDREN,
	RANK_BEFORE,
	RANK_KEY, /* without it, rows may look alike */
	RANK_LOAD,
	RANK_CHANGE,
	RANK_SHARE,
	RANK_NAME,
};

enum {
	NAME_LEAST = 15 /* the longest that a thread's can be */
};

struct widths {
	int least, most, growth;
};

static const struct widths key_widths[KEY_COUNT] = {
	[KEY_DSO] = { 10, 32, 1 },	  [KEY_SYMBOL] = { 16, 100, 3 },
	[KEY_COMM] = { 10, 15, 3 },	  [KEY_PID] = { .least = 7 },
	[KEY_TID] = { .least = 7 },	  [KEY_CPU] = { .least = 4 },
	[KEY_CORE] = { .least = 11 },	  [KEY_SOCKET] = { .least = 3 },
	[KEY_NODE] = { .least = 3 },	  [KEY_CGROUP] = { 10, 60, 1 },
	[KEY_SRCLINE] = { 20, 60, 2 },	  [KEY_SYMBOL_DADDR] = { 20, 60, 2 },
	[KEY_DCACHELINE] = { 26, 60, 2 }, [KEY_REASON] = { .least = 9 },
	[KEY_WAKER] = { 10, 15, 3 },
};

static struct grid_column *add_figure(struct grid *grid, const char *title, enum role role,
				      const struct column *shared, enum rank importance)
{
	array_push(&grid->columns,
		   (struct grid_column){ title, role, shared, SORT_FIGURE, .right = true,
					 .least = 6, .importance = importance });
	return &grid->columns.items[grid->columns.count - 1];
}

static void add_figures(struct sample_pane *pane)
{
	struct grid *grid = &pane->grid;
	const struct sampled_event *event = pane->table.query.event;
	const struct column *load =
		event && event->unit == WEIGHT_COUNT ? &rate_column : &cpu_column;

	add_figure(grid, share_column.title, ROLE_FIGURE, &share_column, RANK_SHARE)->natural =
		true;
	add_figure(grid, column_title(load, event), ROLE_FIGURE, load, RANK_LOAD);
	if (pane->table.query.children)
		add_figure(grid, children_column.title, ROLE_FIGURE, &children_column,
			   RANK_CHILDREN);
	if (pane->comparison.changes.count) {
		add_figure(grid, "change", ROLE_CHANGE, NULL, RANK_CHANGE)->preferred = true;
		add_figure(grid, "before", ROLE_BEFORE, NULL, RANK_BEFORE);
	}
	if (!pane->kind.relation)
		array_push(&grid->columns,
			   (struct grid_column){ "trend", ROLE_TREND, .least = TREND_CELLS,
						 .importance = RANK_TREND });
}

static struct grid_column *add_words(struct grid *grid, const struct column *shared,
				     struct widths widths, enum rank importance)
{
	array_push(&grid->columns, (struct grid_column){
					   .title = shared->title,
					   .role = ROLE_TEXT,
					   .data = shared,
					   .sort = shared->is_id ? SORT_RISING : SORT_TEXT,
					   .right = shared->is_id,
					   .least = importance == RANK_NAME && widths.growth
							    ? MAX(widths.least, NAME_LEAST)
							    : widths.least,
					   .most = widths.most,
					   .growth = widths.growth,
					   .importance = importance,
				   });
	return &grid->columns.items[grid->columns.count - 1];
}

static const struct column *column_for(const struct pane_kind *kind, enum key key)
{
	if (key == KEY_COMM && kind->keys == KEY_BIT(KEY_PID))
		return &process_column;
	return key == KEY_CGROUP ? &cgroup_column : key_column(key);
}

void sample_pane_choose_columns(struct sample_pane *pane)
{
	const struct pane_kind *kind = &pane->kind;
	struct grid *grid = &pane->grid;

	grid->columns.count = 0;
	add_figures(pane);
	for (size_t i = 0; i < kind->shown.count; i++) {
		const enum key key = kind->shown.keys[i];
		const bool own = kind->keys & KEY_BIT(key);
		const enum rank rank = i == 0 ? RANK_NAME : own ? RANK_KEY : RANK_ASIDE;

		/* A filter is for symbols: it must not let a whole DSO through by its name. */
		add_words(grid, column_for(kind, key), key_widths[key], rank)->searched =
			i == 0 || (own && key != KEY_DSO);
	}
	if (kind->keys & KEY_BIT(KEY_DCACHELINE))
		add_words(grid, &level_column, (struct widths){ .least = 1 }, RANK_KEY);
	if (pane->table.query.hottest)
		add_words(grid, &hottest_column, (struct widths){ 14, 60, 1 }, RANK_HOTTEST)
			->title = column_title(&hottest_column, pane->table.query.event);
	if (kind->keys == KEY_BIT(KEY_DSO))
		add_words(grid, &origin_column, (struct widths){ .least = 12 }, RANK_ORIGIN);
}
