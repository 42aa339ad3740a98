#include "core/base/text.h"
#include "tui/reports/contents.h"
#include "tui/reports/formats.h"
#include "tui/reports/text_changes.h"
#include "tui/reports/text_table.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

static void put_phrase(FILE *out, const char *before, const char *text)
{
	autofree char *shown = text ? text_printable(text) : NULL;

	if (shown)
		fprintf(out, "%s%s", before, shown);
}

static void write_title(const struct report *report, FILE *out)
{
	const struct source *source = session_source(report->session);
	const double end = report_time(report);
	char date[64];
	struct tm local;

	fputs(report->continued ? "\nptop" : "ptop", out);
	put_phrase(out, "  ", source->host);
	put_phrase(out, "  ", source->target);
	if (!isnan(end) && localtime_r(&(time_t){ (time_t)end }, &local) &&
	    strftime(date, sizeof(date), "%F %T", &local))
		fprintf(out, "  %s", date);
	fprintf(out, "  %.2f s", span_seconds(report->span));
	put_phrase(out, "  in ", report->scope_name);
	fputc('\n', out);
}

static char *figure_text(const struct figure *figure, struct reading reading)
{
	const double value = reading_value(reading);
	const int decimals =
		figure->style == FIGURE_PERCENT						      ? 1
		: (figure->style == FIGURE_RATE && fabs(value) >= 1) || value == trunc(value) ? 0
											      : 2;
	const char *mark = reading.counted && reading.estimated ? "~" : "";

	if (decimals == 2 && fabs(value) < 0.1)
		return mem_printf("%s%.2g", mark, value);
	return mem_printf("%s%s", mark, number_fixed(value, decimals).text);
}

static char *figure_title(const struct figure *figure)
{
	if (figure->style == FIGURE_PERCENT)
		return mem_printf("%s%s", figure->title, strchr(figure->title, '%') ? "" : "%");

	/* A built-in metric's title says its unit. */
	const char *title = figure->metric ? figure->title : figure->name;

	return figure->unit && text_equal(title, figure->name)
		       ? mem_printf("%s (%s)", title, figure->unit)
		       : mem_strdup(title);
}

static void write_counters(const struct report *report, struct counter_contents *counters,
			   FILE *out)
{
	const struct query query = report_counter_query(report);
	struct counter_rows *groups = &counters->groups;
	struct text_table text = {};

	counter_rows_join_samples(groups, query);
	fprintf(out, "\nCounters by %s\n", grouping_name(report->grouping));
	text_table_add_column(&text, grouping_name(report->grouping), false);
	for (size_t i = 0; i < counters->figure_count; i++) {
		autofree char *title = figure_title(&counters->figures[i]);

		text_table_add_column(&text, title, true);
	}
	text_table_add_column(&text, column_title(&hottest_column, query.event), false);
	array_each(row, &groups->aggregate.rows) {
		const struct row_view view = {
			&groups->samples, groups->joined.items[row - groups->aggregate.rows.items],
			.demangle = report->demangle
		};

		text_table_add_cell(&text, mem_strdup(row->group.label));
		for (size_t i = 0; i < counters->figure_count; i++)
			text_table_add_cell(
				&text, figure_text(&counters->figures[i],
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
	struct dso_labels labels;

	array_push(&columns, &share_column);
	if (table->stack_weight)
		array_push(&columns, &children_column);
	array_push(&columns,
		   table->query.event->unit == WEIGHT_COUNT ? &weight_column : &cpu_column);
	array_push(&columns, &samples_column);
	array_each(column, &samples->keys)
		array_push(&columns, *column);

	dso_labels_init(&labels, report->span);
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
	dso_labels_deinit(&labels);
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
}

void report_write_text(const struct report *report, FILE *out)
{
	struct counter_contents counters;
	struct notice_list notices = {};

	write_title(report, out);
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
			text_write_changes(report, &samples, out);
		report_notices(report, &samples.table, &notices);
		sample_contents_deinit(&samples);
	}
	array_each(notice, &notices.all)
		put_phrase(out, "\n! ", notice->text);
	if (notices.all.count)
		fputc('\n', out);
	notice_list_deinit(&notices);
}
