/*
 * One table, so that a spreadsheet opens it: each line is a group's counters or a row of samples.
 */
#include "core/base/text.h"
#include "tui/reports/contents.h"
#include "tui/reports/report.h"

#include <math.h>

struct csv_writer {
	const struct report *report;
	struct counter_contents counters;
	ARRAY(const char *) events;    /* that are counted */
	struct sample_contents layout; /* of no event: only its columns matter */
	struct stringset sample_fields;
	bool by_dso, by_function, by_pid;
	size_t user_place; /* of the metric `user` among the counters' columns; or 0 */
	FILE *out;
};

static void put_text(FILE *out, const char *text)
{
	autofree char *shown = text_printable(text ?: "");
	/* A spreadsheet would run these as formulas. */
	const char first = shown[strspn(shown, " ")];
	const bool formula = first && strchr("=+-@", first);
	const bool quoted = formula || strpbrk(shown, "\",; ");

	fputs(formula ? ",\"'" : quoted ? ",\"" : ",", out);
	for (const char *at = shown; *at; at++) {
		if (*at == '"')
			fputc('"', out);
		fputc(*at, out);
	}
	if (quoted)
		fputc('"', out);
}

static void put_number(FILE *out, double number)
{
	fputc(',', out);
	if (isfinite(number))
		fprintf(out, number == trunc(number) ? "%.0f" : "%.9g", number);
}

static void put_blanks(FILE *out, size_t count)
{
	while (count--)
		fputc(',', out);
}

static size_t counter_width(const struct csv_writer *csv)
{
	size_t width = 3 + csv->events.count;

	for (size_t i = 0; i < csv->counters.column_count; i++)
		width += csv->counters.columns[i].metric;
	return csv->report->selection ? width : 0;
}

/* The metric of that name and a process's user share a column, as no line has both. */
static size_t find_user_place(const struct csv_writer *csv)
{
	size_t place = 2 + csv->events.count;

	for (size_t i = 0; csv->by_pid && i < csv->counters.column_count; i++) {
		const struct stat_column *column = &csv->counters.columns[i];

		if (column->metric && text_equal(column->name, user_column.field))
			return place;
		place += column->metric;
	}
	return 0;
}

/* These come at the end of the line, so that the figures keep their places. */
static bool is_of_process(const struct column *column)
{
	return column == &user_column || column == &rss_column;
}

static void add_sample_fields(const struct csv_writer *csv, struct stringset *fields)
{
	stringset_add_list(fields, "event,lost");
	array_each(column, &csv->layout.keys)
		if (!is_of_process(*column))
			stringset_add(fields, (*column)->field);
	if (csv->by_dso)
		stringset_add_list(fields, "path,build_id");
	for (const struct column *const *column = figure_columns; *column; column++)
		stringset_add(fields, (*column)->field);
	for (const struct column *const *column = definition_columns; csv->by_function && *column;
	     column++)
		stringset_add(fields, (*column)->field);
	if (csv->by_pid && !csv->user_place)
		stringset_add(fields, user_column.field);
	if (csv->by_pid)
		stringset_add(fields, rss_column.field);
	for (const struct column *const *column = wait_columns;
	     report_has_waits(csv->report) && *column; column++)
		stringset_add(fields, (*column)->field);
}

/* Users name counters and metrics, and may choose a name that a column has already. */
static void put_chosen_name(FILE *out, struct stringset *taken, const char *kind, const char *name)
{
	uint32_t number;
	autofree char *field = stringset_find(taken, name, &number)
				       ? mem_printf("%s:%s", kind, name)
				       : mem_strdup(name);

	put_text(out, stringset_intern(taken, field));
}

static void put_header(const struct csv_writer *csv)
{
	struct stringset taken = {};
	FILE *out = csv->out;

	add_sample_fields(csv, &taken);
	stringset_add_list(&taken, "kind,time,seconds,id,cpus,estimated");
	fputs("kind,time,seconds", out);
	if (csv->report->selection) {
		fputs(",id,cpus", out);
		array_each(event, &csv->events)
			put_chosen_name(out, &taken, "event", *event);
		for (size_t i = 0; i < csv->counters.column_count; i++)
			if (csv->counters.columns[i].metric)
				put_chosen_name(out, &taken, "metric",
						csv->counters.columns[i].name);
		fputs(",estimated", out);
	}
	array_each(field, &csv->sample_fields.texts)
		put_text(out, *field);
	fputc('\n', out);
	stringset_deinit(&taken);
}

static void start_line(const struct csv_writer *csv, const char *kind)
{
	const double time = report_time(csv->report);

	fprintf(csv->out, "%s,%s", kind, isnan(time) ? "" : number_fixed(time, 3).text);
	put_number(csv->out, span_seconds(csv->report->span));
}

static bool put_reading(FILE *out, struct reading reading)
{
	put_number(out, reading_value(reading));
	return reading.counted && reading.estimated;
}

static void put_counters(const struct csv_writer *csv, const struct aggregate_row *row)
{
	const struct counter_contents *counters = &csv->counters;
	autofree char *cpus = cpuset_list(&row->group.cpus);
	bool estimated = false;

	start_line(csv, "counters");
	put_text(csv->out, row->group.label);
	put_text(csv->out, cpus);
	array_each(event, &csv->events)
		estimated |= put_reading(
			csv->out, aggregate_reading(&counters->groups.aggregate, row, *event));
	for (size_t i = 0; i < counters->column_count; i++)
		if (counters->columns[i].metric)
			estimated |= put_reading(
				csv->out, selection_evaluate(csv->report->selection, i,
							     &counters->groups.aggregate, row));
	put_number(csv->out, estimated);
	put_blanks(csv->out, csv->sample_fields.texts.count);
	fputc('\n', csv->out);
}

static void put_column(FILE *out, const struct column *column, const struct row_view *view)
{
	autofree char *text = column->text(column, view);

	put_text(out, text);
}

static void put_row(const struct csv_writer *csv, const struct row_view *view)
{
	/* The last of the counters' columns is "estimated". */
	const bool is_marked = view->table->scaled && counter_width(csv);
	FILE *out = csv->out;

	start_line(csv, "samples");
	put_blanks(out, csv->user_place);
	if (csv->user_place)
		put_column(out, &user_column, view);
	put_blanks(out,
		   counter_width(csv) - is_marked - (csv->user_place ? csv->user_place + 1 : 0));
	if (is_marked)
		put_number(out, 1);
	put_text(out, view->table->query.event->name);
	put_number(out, (double)view->table->lost);
	array_each(column, &csv->layout.keys)
		if (!is_of_process(*column))
			put_column(out, *column, view);
	if (csv->by_dso) {
		const struct build_id *id = dso_build_id(row_dso(view->row));
		autofree char *id_text = id ? build_id_text(id) : NULL;

		put_text(out, row_dso(view->row)->path);
		put_text(out, id_text);
	}
	for (const struct column *const *column = figure_columns; *column; column++)
		put_number(out, (*column)->figure(view));
	for (const struct column *const *column = definition_columns; csv->by_function && *column;
	     column++)
		put_column(out, *column, view);
	if (csv->by_pid && !csv->user_place)
		put_column(out, &user_column, view);
	if (csv->by_pid)
		put_column(out, &rss_column, view);
	for (const struct column *const *column = wait_columns;
	     report_has_waits(csv->report) && *column; column++)
		put_number(out, event_is_of_waits(view->table->query.event)
					? (*column)->figure(view)
					: NAN);
	fputc('\n', out);
}

static void put_samples(const struct csv_writer *csv, const struct sampled_event *event)
{
	struct sample_contents samples;

	sample_contents_init(&samples, csv->report, event);
	for (size_t i = 0; i < samples.row_count; i++)
		put_row(csv, &(struct row_view){ &samples.table, &samples.table.rows.items[i],
						 .demangle = csv->report->demangle });
	sample_contents_deinit(&samples);
}

void report_write_csv(const struct report *report, FILE *out)
{
	const unsigned keys = key_list_bits(&report->keys);
	struct csv_writer csv = { report, .by_dso = keys & KEY_BIT(KEY_DSO),
				  .by_function = keys & FUNCTION_KEYS,
				  .by_pid = keys & KEY_BIT(KEY_PID), .out = out };

	counter_contents_init(&csv.counters, report);
	sample_contents_init(&csv.layout, report, NULL);
	/* The selected events, not the counted ones, so that every report has the same columns. */
	if (report->selection)
		array_each(event, &selection_events(report->selection)->all)
			array_push(&csv.events, event->name);
	csv.user_place = find_user_place(&csv);
	add_sample_fields(&csv, &csv.sample_fields);
	if (!report->continued)
		put_header(&csv);
	array_each(row, &csv.counters.groups.aggregate.rows)
		put_counters(&csv, row);
	for (size_t i = 0; i < report->event_count; i++)
		put_samples(&csv, report->events[i]);
	array_free(&csv.events);
	stringset_deinit(&csv.sample_fields);
	sample_contents_deinit(&csv.layout);
	counter_contents_deinit(&csv.counters);
}
