#include "tui/reports/text_changes.h"

#include "core/base/clock.h"
#include "tui/reports/text_table.h"

#include <math.h>

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(fabs(b->now - b->before), fabs(a->now - a->before));
}

static void write_heading(const struct report *report, const struct table *table,
			  enum measure measure, FILE *out)
{
	const struct column *unit = measure == MEASURE_CPU    ? &cpu_column
				    : measure == MEASURE_RATE ? &rate_column
							      : &share_column;
	const double age =
		clock_seconds(span_end(report->span)) - clock_seconds(span_end(report->baseline));

	fprintf(out, "\nChanges in %s since the baseline: %.2f s that ended %s %s\n",
		column_title(unit, table->query.event), span_seconds(report->baseline),
		number_duration(fabs(age)).text, age < 0 ? "later" : "earlier");
}

static void add_figures(struct text_table *text, const struct change *change, enum measure measure)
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

void text_write_changes(const struct report *report, const struct sample_contents *samples,
			FILE *out)
{
	struct query query = samples->table.query;
	CLEANUP(table_deinit) struct table before;

	query.span = report->baseline;
	query.children = false;
	table_init(&before, &query);

	autofree char *obstacle = why_incomparable(&samples->table, &before, false);

	if (obstacle) {
		fprintf(out, "\n%s\n", obstacle);
		return;
	}

	CLEANUP(comparison_deinit) struct comparison comparison;
	CLEANUP(dso_labels_deinit) struct dso_labels labels;
	struct text_table text = {};

	comparison_init(&comparison, &samples->table, &before);
	array_sort(&comparison.changes, compare_changes);
	dso_labels_init_across(&labels, report->baseline, report->span);
	write_heading(report, &before, comparison.measure, out);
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

		add_figures(&text, change, comparison.measure);
		array_each(column, &samples->keys)
			text_table_add_cell(&text, column_format(*column, &view));
	}
	text_table_finish(&text, out);
	if (count < comparison.changes.count)
		fprintf(out, "  and %zu more\n", comparison.changes.count - count);
}
