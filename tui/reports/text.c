/* The text report: the system, findings, counters, the rows of each event, and changes since a
 * baseline. */
#include "core/base/text.h"
#include "core/base/clock.h"
#include "core/findings/findings.h"
#include "tui/reports/contents.h"
#include "tui/reports/report.h"
#include "tui/reports/system.h"

#include <inttypes.h>
#include <math.h>
#include <wchar.h>

struct text_column {
	size_t width;
	bool right;
};

/* Aligned columns. A zeroed table is empty. Add all its columns, then its cells, row by row. */
struct text_table {
	ARRAY(struct text_column) columns;
	ARRAY(char *) cells;
};

/* One long name should not push every other line far to the right. */
enum {
	WIDEST = 48
};

static size_t width_of(const char *text)
{
	size_t width = 0;

	for (; *text && (uint8_t)*text < 0x80; text++)
		width++;
	while (*text) {
		const int columns = wcwidth(text_next_char(&text));

		width += columns < 0 ? 1 : columns;
	}
	return width;
}

/* Takes the text, and makes it printable. */
static void text_table_add_cell(struct text_table *table, char *text)
{
	struct text_column *column =
		&table->columns.items[table->cells.count % table->columns.count];
	char *shown = text_printable(text);
	const size_t width = width_of(shown);

	column->width = MAX(column->width, MIN(width, WIDEST));
	array_push(&table->cells, shown);
	free(text);
}

static void text_table_add_column(struct text_table *table, const char *title, bool right)
{
	array_push(&table->columns, (struct text_column){ .right = right });
	text_table_add_cell(table, mem_strdup(title));
}

/* Prints the table and frees it. */
static void text_table_finish(struct text_table *table, FILE *out)
{
	for (size_t i = 0; i < table->cells.count; i++) {
		const struct text_column *column = &table->columns.items[i % table->columns.count];
		const bool last = (i + 1) % table->columns.count == 0;
		autofree char *cell = table->cells.items[i];
		const size_t width = width_of(cell);
		const int padding = (int)(column->width - MIN(width, column->width));

		fprintf(out, "  %*s%s%*s%s", column->right ? padding : 0, "", cell,
			column->right || last ? 0 : padding, "", last ? "\n" : "");
	}
	array_free(&table->columns);
	array_free(&table->cells);
}

static void put_phrase(FILE *out, const char *before, const char *text)
{
	autofree char *shown = text ? text_printable(text) : NULL;

	if (shown)
		fprintf(out, "%s%s", before, shown);
}

static void write_title(const struct report *report, FILE *out)
{
	const struct source *source = session_source(report->session);
	const struct span *span = report->span;
	const uint64_t start = span_wall_start(span), end = span_wall_end(span);

	fputs(report->continued ? "\nptop" : "ptop", out);
	put_phrase(out, "  ", source->host);
	put_phrase(out, "  ", source_measured_target(source));
	if (end)
		fprintf(out, "  %s", date_text(end, "%F %T").text);
	fprintf(out, "  %.2f s", span_seconds(span));
	/* There the start does not follow from the length, or not at a glance. */
	if (start && (span_gaps(span) || span_seconds(span) >= 120))
		fprintf(out, "%s since %s", span_gaps(span) ? " measured" : "",
			date_text(start, "%F %T").text);
	put_phrase(out, "  in ", report->scope_name);
	fputc('\n', out);
}

static void write_system(const struct report *report, FILE *out)
{
	struct system_state now, before;

	if (!system_state_init(&now, report->span))
		return;

	const bool compared = report->baseline && system_state_init(&before, report->baseline);
	const struct system_phrases phrases = system_phrases(&now, compared ? &before : NULL);

	for (size_t i = 0; i < phrases.count; i++)
		put_phrase(out, i ? "  " : "", phrases.all[i].text);
	fputc('\n', out);
}

/* Their lines are not indented, so that no script takes them for rows. */
static void write_findings(const struct report *report, FILE *out)
{
	CLEANUP(findings_deinit) struct findings findings;

	findings_init(&findings, report->span, report->last_second);
	array_each(finding, &findings.all) {
		put_phrase(out, "why: ", (*finding)->text);
		fputc('\n', out);
	}
}

static char *reading_text(const struct stat_column *column, struct reading reading)
{
	const double value = reading_value(reading);
	const int decimals =
		column->style == STAT_PERCENT						    ? 1
		: (column->style == STAT_RATE && fabs(value) >= 1) || value == trunc(value) ? 0
											    : 2;
	const char *mark = reading.counted && reading.estimated ? "~" : "";

	if (decimals == 2 && fabs(value) < 0.1)
		return mem_printf("%s%.2g", mark, value);
	return mem_printf("%s%s", mark, number_fixed(value, decimals).text);
}

static char *counter_title(const struct stat_column *column)
{
	if (column->style == STAT_PERCENT)
		return mem_printf("%s%s", column->title, strchr(column->title, '%') ? "" : "%");

	/* A built-in metric's title includes its unit. */
	const char *title = column->metric ? column->title : column->name;

	return column->unit && text_equal(title, column->name)
		       ? mem_printf("%s (%s)", title, column->unit)
		       : mem_strdup(title);
}

static void write_counters(const struct report *report, struct counter_contents *counters,
			   FILE *out)
{
	const struct query query = report_counter_query(report);
	struct counter_rows *groups = &counters->groups;
	autofree bool *shown = mem_alloc(counters->column_count, sizeof(*shown));
	struct text_table text = {};

	counter_rows_join_samples(groups, query);
	fprintf(out, "\nCounters by %s\n", grouping_name(report->grouping));
	text_table_add_column(&text, grouping_name(report->grouping), false);
	for (size_t i = 0; i < counters->column_count; i++) {
		autofree char *title = counter_title(&counters->columns[i]);

		shown[i] = selection_shows(report->selection, i, &groups->aggregate);
		if (shown[i])
			text_table_add_column(&text, title, true);
	}
	text_table_add_column(&text, column_title(&hottest_column, query.event), false);
	array_each(row, &groups->aggregate.rows) {
		const struct row_view view = {
			&groups->samples, groups->joined.items[row - groups->aggregate.rows.items],
			.demangle = report->demangle
		};

		text_table_add_cell(&text, mem_strdup(row->group.label));
		for (size_t i = 0; i < counters->column_count; i++)
			if (shown[i])
				text_table_add_cell(
					&text,
					reading_text(&counters->columns[i],
						     selection_evaluate(report->selection, i,
									&groups->aggregate, row)));
		text_table_add_cell(&text, view.row ? column_format(&hottest_column, &view)
						    : mem_strdup("-"));
	}
	text_table_finish(&text, out);
}

static void write_totals(const struct table *table, FILE *out)
{
	put_phrase(out, "\n", table->query.event->name);
	fprintf(out, ": %" PRIu64 " samples, %" PRIu64 " lost", table->taken, table->lost);
	if (table->throttled)
		fprintf(out, ", throttled %" PRIu64 " times", table->throttled);
	if (table->scaled)
		fputs(", ~multiplexed", out);
	if (table->stack_weight)
		fprintf(out, ", %.1f%% of stacks cut", cut_percent(table));
	fputc('\n', out);
}

static void write_rows(const struct report *report, const struct sample_contents *samples,
		       FILE *out)
{
	const struct table *table = &samples->table;
	ARRAY(const struct column *) columns = {};
	struct text_table text = {};
	struct labels labels;

	array_push(&columns, &share_column);
	if (table->stack_weight)
		array_push(&columns, &children_column);
	array_push(&columns,
		   table->query.event->unit == WEIGHT_COUNT ? &weight_column : &cpu_column);
	array_push(&columns, &samples_column);
	for (const struct column *const *column = wait_columns;
	     event_is_of_waits(table->query.event) && *column; column++)
		array_push(&columns, *column);
	array_each(column, &samples->keys)
		array_push(&columns, *column);

	labels_init(&labels, report->span);
	array_each(column, &columns)
		text_table_add_column(&text, column_title(*column, table->query.event),
				      (*column)->figure || (*column)->is_id);
	for (size_t i = 0; i < samples->row_count; i++) {
		const struct row_view view = { table, &table->rows.items[i], &labels,
					       report->demangle };

		array_each(column, &columns)
			text_table_add_cell(&text, column_format(*column, &view));
	}
	text_table_finish(&text, out);
	if (samples->row_count < table->rows.count)
		fprintf(out, "  and %zu more\n", table->rows.count - samples->row_count);
	labels_deinit(&labels);
	array_free(&columns);
}

static void explain_no_rows(const struct report *report, FILE *out)
{
	const struct scope *scope = report->scope;

	if (scope->comms || scope->dsos || scope->symbols)
		fputs("  none matches: --comms, --dsos and --symbols take whole names, of the code that was running\n",
		      out);
	else if (scope->hide_kernel || scope->hide_user)
		fputs("  none is left after -K or -U\n", out);
	else if (!session_source(report->session)->live &&
		 (scope->cpus || scope->one_process || scope->one_thread))
		fputs("  none is of that CPU, process or thread: --sort cpu,pid,tid lists them\n",
		      out);
	else if (scope->cgroup)
		fputs("  none is of that cgroup: --sort cgroup lists them\n", out);
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(fabs(b->now - b->before), fabs(a->now - a->before));
}

static void write_changes_heading(const struct report *report, const struct table *table,
				  enum measure measure, FILE *out)
{
	const double age =
		clock_seconds(span_end(report->span)) - clock_seconds(span_end(report->baseline));

	fprintf(out, "\nChanges in %s since the baseline: %.2f s that ended %s %s\n",
		column_title(measure_column(measure), table->query.event),
		span_seconds(report->baseline), number_duration(fabs(age)).text,
		age < 0 ? "later" : "earlier");
}

static void add_change_cells(struct text_table *text, const struct change *change,
			     enum measure measure)
{
	text_table_add_cell(text,
			    mem_strdup(change_text(measure, change->now - change->before).text));
	text_table_add_cell(
		text,
		mem_strdup(change->is_new ? "new" : measure_text(measure, change->before).text));
	text_table_add_cell(
		text,
		mem_strdup(change->vanished ? "gone" : measure_text(measure, change->now).text));
}

/* The largest changes first, or why the two spans cannot be compared. */
static void write_changes(const struct report *report, const struct sample_contents *samples,
			  FILE *out)
{
	struct query query = samples->table.query;
	CLEANUP(table_deinit) struct table before;

	query.span = report->baseline;
	query.children = false;
	table_init(&before, &query);

	autofree char *problem = why_incomparable(&samples->table, &before, false);

	if (problem) {
		fprintf(out, "\n%s\n", problem);
		return;
	}

	CLEANUP(comparison_deinit) struct comparison comparison;
	CLEANUP(labels_deinit) struct labels labels;
	struct text_table text = {};

	comparison_init(&comparison, &samples->table, &before);
	array_sort(&comparison.changes, compare_changes);
	labels_init_across(&labels, report->baseline, report->span);
	write_changes_heading(report, &before, comparison.measure, out);
	text_table_add_column(&text, "change", true);
	text_table_add_column(&text, "before", true);
	text_table_add_column(&text, "now", true);
	array_each(column, &samples->keys)
		text_table_add_column(&text, (*column)->title, (*column)->is_id);

	const size_t count = MIN(comparison.changes.count, report->row_limit ?: SIZE_MAX);

	for (size_t i = 0; i < count; i++) {
		const struct change *change = &comparison.changes.items[i];
		const struct row_view view = { change->vanished ? &before : &samples->table,
					       change->row, &labels, report->demangle };

		add_change_cells(&text, change, comparison.measure);
		array_each(column, &samples->keys)
			text_table_add_cell(&text, column_format(*column, &view));
	}
	text_table_finish(&text, out);
	if (count < comparison.changes.count)
		fprintf(out, "  and %zu more\n", comparison.changes.count - count);
}

void report_write_text(const struct report *report, FILE *out)
{
	struct counter_contents counters;
	struct notice_list notices = {};

	write_title(report, out);
	write_system(report, out);
	write_findings(report, out);
	counter_contents_init(&counters, report);
	if (report->selection)
		write_counters(report, &counters, out);
	counter_contents_deinit(&counters);
	notices_read(session_notices(report->session), &notices);
	for (size_t i = 0; i < report->event_count; i++) {
		struct sample_contents samples;

		sample_contents_init(&samples, report, report->events[i]);
		write_totals(&samples.table, out);
		if (samples.row_count)
			write_rows(report, &samples, out);
		else if (samples.table.taken)
			explain_no_rows(report, out);
		if (report->baseline)
			write_changes(report, &samples, out);
		report_notices(report, &samples.table, &notices);
		sample_contents_deinit(&samples);
	}
	array_each(notice, &notices.all)
		put_phrase(out, "\n! ", notice->text);
	if (notices.all.count)
		fputc('\n', out);
	notice_list_deinit(&notices);
}
