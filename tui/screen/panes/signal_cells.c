#include "tui/screen/panes/signal_cells.h"

#include "core/query/row_signals.h"
#include "tui/screen/panes/processes.h"
#include "tui/screen/panes/sort_keys.h"

#include <math.h>

enum {
	COMMAND_MIN_WIDTH = 24,
};

/* A row, and the signals of its own time: one that has vanished has the baseline's. */
struct subject {
	const struct table *table;
	struct listed_process process; /* for a cgroup, only the thread is set */
	bool is_searched;
};

struct signal_column {
	const char *title;
	/* Either of these two. */
	double (*figure)(const struct subject *subject);
	char *(*text)(const struct subject *subject);
	struct number_text (*format)(double figure);
	struct grid_widths widths;
	enum column_priority priority;
	/* Where a row has a finite figure of at least this, the column displaces others. */
	double notable;
	bool filterable, from_samples;
};

/* A subject has no row for the time in which it was quiet. */
static double rate_of(const struct subject *subject, enum signal signal)
{
	const struct signal_row *row = subject->process.signals;

	return row ? row->values[signal] / fmax(row->seconds, subject->table->seconds) : NAN;
}

static double pid(const struct subject *subject)
{
	const int id = subject->process.thread.pid;

	return subject->process.count > 1 || id == NO_ID ? NAN : (double)id;
}

static char *user(const struct subject *subject)
{
	return process_user(subject->table, subject->process.signals, subject->process.thread.uid);
}

static char *state(const struct subject *subject)
{
	const struct signal_row *row = subject->process.signals;

	return row && row->state ? mem_printf("%c", row->state) : NULL;
}

static double memory(const struct subject *subject)
{
	return signal_value(subject->process.signals, SIGNAL_MEMORY);
}

static double growth(const struct subject *subject)
{
	return signal_value(subject->process.signals, SIGNAL_GROWTH);
}

static double run_delay(const struct subject *subject)
{
	return 100 * rate_of(subject, SIGNAL_RUN_DELAY);
}

static double disk_traffic(const struct subject *subject)
{
	return rate_of(subject, SIGNAL_READ) + rate_of(subject, SIGNAL_WRITTEN);
}

static char *command(const struct subject *subject)
{
	return process_command(&subject->process, subject->is_searched);
}

static char *cgroup(const struct subject *subject)
{
	return cgroup_label(subject->process.thread.cgroup);
}

static const struct signal_row *limiter(const struct subject *subject, enum signal limit)
{
	return cgroup_limiter(&subject->table->signals, subject->process.thread.cgroup, limit);
}

static double quota(const struct subject *subject)
{
	return signal_value(limiter(subject, SIGNAL_CPUS), SIGNAL_CPUS);
}

static double throttled(const struct subject *subject)
{
	const struct signal_row *row = limiter(subject, SIGNAL_CPUS);

	return row ? 100 * cgroup_throttled_share(row, subject->table->seconds) : NAN;
}

static double cgroup_memory(const struct subject *subject)
{
	const char *path = subject->process.thread.cgroup;

	return path ? signal_value(signal_table_find_cgroup(&subject->table->signals, path),
				   SIGNAL_MEMORY)
		    : NAN;
}

static double memory_limit(const struct subject *subject)
{
	return signal_value(limiter(subject, SIGNAL_MEMORY_LIMIT), SIGNAL_MEMORY_LIMIT);
}

static struct number_text whole(double figure)
{
	return number_fixed(figure, 0);
}

static struct number_text tenths(double figure)
{
	return number_fixed(figure, 1);
}

static struct number_text percent(double figure)
{
	return measure_text(isnan(figure) ? MEASURE_CPU : MEASURE_SHARE, figure);
}

static struct number_text bytes(double figure)
{
	return figure == 0 ? whole(0) : number_bytes(figure);
}

static const struct signal_column process_columns[] = {
	{ "pid", pid, .format = whole, .widths.min = 7, .priority = PRIORITY_KEY,
	  .filterable = true, .from_samples = true },
	{ "user", .text = user, .widths.min = 8, .priority = PRIORITY_DETAIL, .filterable = true },
	{ "S", .text = state, .widths.min = 1, .priority = PRIORITY_DETAIL },
	{ MEMORY_TITLE, memory, .format = bytes, .widths.min = 6, .priority = PRIORITY_KEY },
	{ "grow/s", growth, .format = bytes, .widths.min = 6, .priority = PRIORITY_SPARE,
	  .notable = 1 },
	{ "runq%", run_delay, .format = tenths, .widths.min = 6, .priority = PRIORITY_SPARE,
	  .notable = 20 },
	{ "disk/s", disk_traffic, .format = bytes, .widths.min = 6, .priority = PRIORITY_SPARE,
	  .notable = 1 << 20 },
	{ "command", .text = command, .widths = { COMMAND_MIN_WIDTH, 120, 3 },
	  .priority = PRIORITY_NAME, .filterable = true, .from_samples = true },
	{ "cgroup", .text = cgroup, .widths = { 10, 60, 1 }, .priority = PRIORITY_IMPLIED,
	  .from_samples = true },
	{},
};

static const struct signal_column cgroup_columns[] = {
	{ "quota", quota, .format = number_short, .widths.min = 5, .priority = PRIORITY_SPARE,
	  .notable = 0.001 },
	{ "throttled", throttled, .format = percent, .widths.min = 6, .priority = PRIORITY_SPARE,
	  .notable = 0.1 },
	{ MEMORY_TITLE, cgroup_memory, .format = bytes, .widths.min = 6, .priority = PRIORITY_KEY },
	{ "limit", memory_limit, .format = bytes, .widths.min = 6, .priority = PRIORITY_SPARE,
	  .notable = 1 },
	{},
};

static struct subject subject_of(const struct sample_pane *pane, const struct sample_entry *entry)
{
	return (struct subject){
		entry->table,
		lists_processes(pane)
			? process_of(pane, entry)
			: (struct listed_process){ .thread = *row_thread(entry->row) },
		.is_searched = *pane->grid.filter,
	};
}

static bool is_notable(const struct sample_pane *pane, const struct signal_column *column)
{
	for (size_t row = 0; column->notable > 0 && row < pane->table.rows.count; row++) {
		const struct sample_entry entry = sample_pane_entry(pane, row);
		const struct subject subject = subject_of(pane, &entry);
		const double figure = column->figure(&subject);

		if (isfinite(figure) && figure >= column->notable)
			return true;
	}
	return false;
}

void signal_columns_add(struct sample_pane *pane)
{
	if (!pane->table.query.signals)
		return;
	for (const struct signal_column *column = lists_processes(pane) ? process_columns
									: cgroup_columns;
	     column->title; column++) {
		const struct grid_column added = {
			column->title,
			COLUMN_SIGNAL,
			column,
			column->text		? SORT_TEXT
			: column->figure == pid ? SORT_RISING
						: SORT_FIGURE,
			.filterable = column->filterable,
			.right = !column->text,
			.widths = column->widths,
			.priority = is_notable(pane, column) ? PRIORITY_NOTABLE : column->priority,
		};

		/* A recording has no signals, and needs no columns of dashes. */
		if (column->from_samples || pane->table.signals.rows.count)
			grid_add_column(&pane->grid, added);
	}
}

void signal_columns_fit(struct grid *grid, int width)
{
	enum {
		USUAL_WIDTH = 80,
		COLUMN_WIDTH = 8
	};
	int wanted = width < USUAL_WIDTH ? width * COMMAND_MIN_WIDTH / USUAL_WIDTH
					 : COMMAND_MIN_WIDTH + (width - USUAL_WIDTH) * 3 / 8;
	bool has_notable = false;

	array_each(column, &grid->columns)
		has_notable |=
			column->priority == PRIORITY_NOTABLE || column->type == COLUMN_CHANGE ||
			(column->priority == PRIORITY_SPARE && column == grid_sort_column(grid));
	/* The room for one such column is better spent on the command than on zeros. */
	if (!has_notable && width >= USUAL_WIDTH)
		wanted = MAX(wanted, COMMAND_MIN_WIDTH + COLUMN_WIDTH);
	array_each(column, &grid->columns)
		if (column->type == COLUMN_SIGNAL && column->priority == PRIORITY_NAME)
			column->widths.min = wanted;
}

double signal_cell_figure(const struct sample_pane *pane, const struct sample_entry *entry,
			  const struct grid_column *column)
{
	const struct subject subject = subject_of(pane, entry);

	return ((const struct signal_column *)column->data)->figure(&subject);
}

char *signal_cell_text(const struct sample_pane *pane, const struct sample_entry *entry,
		       const struct grid_column *column)
{
	const struct signal_column *own = column->data;
	const struct subject subject = subject_of(pane, entry);

	return own->text ? own->text(&subject)
			 : mem_strdup(own->format(own->figure(&subject)).text);
}

void signal_cell_draw(const struct sample_pane *pane, const struct sample_entry *entry,
		      const struct grid_column *column, struct pen *pen)
{
	const struct signal_column *own = column->data;
	const struct subject subject = subject_of(pane, entry);

	if (own->text == command) {
		process_draw_command(&subject.process, pen);
	} else if (own->text) {
		autofree char *text = own->text(&subject);
		const bool is_blocked = own->text == state && text && *text == 'D';

		(own->text == cgroup ? pen_tail : pen_text)(
			pen, is_blocked ? STYLE_HOT : STYLE_FAINT, text ?: "-");
	} else {
		const double figure = own->figure(&subject);

		pen_right(pen, isfinite(figure) && figure > 0 ? STYLE_PLAIN : STYLE_FAINT,
			  isinf(figure) ? "none" : own->format(figure).text);
	}
}
