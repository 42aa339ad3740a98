#include "core/base/text.h"
#include "core/findings/findings.h"
#include "tui/reports/contents.h"
#include "tui/reports/json_values.h"
#include "tui/reports/report.h"
#include "tui/reports/system.h"

#include <math.h>

enum {
	JSON_VERSION = 1
};

static json_t *rounded(double number)
{
	return json_of_number(fabs(number) < 1e9 ? round(number * 1e6) / 1e6 : number);
}

static void set(json_t *object, const char *name, json_t *value)
{
	autofree char *valid = text_valid_utf8(name);

	json_object_set_new(object, valid, value);
}

static void set_reading(json_t *object, json_t *estimates, const char *name, struct reading reading)
{
	set(object, name, json_of_number(reading_value(reading)));
	if (reading.counted && reading.estimated)
		json_array_append_new(estimates, json_of_text(name));
}

static json_t *counter_row(const struct report *report, const struct counter_contents *counters,
			   const struct aggregate_row *row)
{
	const struct aggregate *aggregate = &counters->groups.aggregate;
	json_t *events = json_object(), *metrics = json_object(), *estimates = json_array();

	for (size_t i = 0; i < aggregate->events.count; i++) {
		const struct aggregate_event *event = &aggregate->events.items[i];

		if (!event->time || selection_has(report->selection, event->name))
			set_reading(events, estimates, event->name, row->readings[i]);
	}
	for (size_t i = 0; i < counters->column_count; i++)
		if (counters->columns[i].metric)
			set_reading(metrics, estimates, counters->columns[i].name,
				    selection_evaluate(report->selection, i, aggregate, row));
	return json_pack("{so so so so so}", "id", json_of_text(row->group.label), "cpus",
			 json_take_text(cpuset_list(&row->group.cpus)), "events", events, "metrics",
			 metrics, "estimated", estimates);
}

static json_t *key_value(const struct column *column, const struct row_view *view)
{
	autofree char *text = column->text(column, view);

	return column->is_id && text ? json_integer(strtol(text, NULL, 10)) : json_of_text(text);
}

static void add_file(json_t *object, const struct dso *dso)
{
	const struct build_id *id = dso_build_id(dso);

	set(object, "path", json_of_text(dso->path));
	set(object, "build_id", json_take_text(id ? build_id_text(id) : NULL));
}

static json_t *sample_row(const struct sample_contents *samples, const struct row_view *view)
{
	json_t *object = json_object();

	array_each(column, &samples->keys) {
		json_object_set_new(object, (*column)->field, key_value(*column, view));
		if (*column == key_column(KEY_DSO))
			add_file(object, row_dso(view->row));
	}
	if (samples->table.query.keys & FUNCTION_KEYS && row_dso(view->row)->kind == DSO_PACKAGE)
		for (const struct column *const *column = definition_columns; *column; column++)
			json_object_set_new(object, (*column)->field, key_value(*column, view));
	for (const struct column *const *column = figure_columns; *column; column++)
		if (*column != &children_column || samples->table.stack_weight)
			json_object_set_new(object, (*column)->field,
					    rounded((*column)->figure(view)));
	for (const struct column *const *column = wait_columns;
	     event_is_of_waits(samples->table.query.event) && *column; column++)
		json_object_set_new(object, (*column)->field, rounded((*column)->figure(view)));
	return object;
}

static json_t *heading(const struct report *report, const struct table *table)
{
	struct notice_list notices = {};
	json_t *texts = json_array();

	report_notices(report, table, &notices);
	array_each(notice, &notices.all)
		json_array_append_new(texts, json_of_text(notice->text));
	notice_list_deinit(&notices);

	json_t *object = json_pack(
		"{si so so so sI sI sI}", "version", JSON_VERSION, "time",
		json_of_number(report_time(report)), "seconds", rounded(span_seconds(report->span)),
		"event", json_of_text(table->query.event ? table->query.event->name : NULL),
		"samples", (json_int_t)table->taken, "lost", (json_int_t)table->lost, "throttled",
		(json_int_t)table->throttled);

	if (table->scaled)
		set(object, "estimated", json_true());
	if (table->stack_weight)
		set(object, "cut_percent", rounded(cut_percent(table)));
	set(object, "notices", texts);
	return object;
}

static json_t *system_object(const struct span *span)
{
	struct system_state state;
	const double *stalls = state.stalls;

	if (!system_state_init(&state, span))
		return json_null();
	return json_pack("{so so so so so s{so so so} so so so}", "load", rounded(state.load),
			 "memory_total", rounded(state.memory_total), "memory_available",
			 rounded(state.memory_total - state.memory), "swap_total",
			 rounded(state.swap_total), "swap_used", rounded(state.swap), "pressure",
			 "cpu", rounded(stalls[STALL_CPU]), "memory", rounded(stalls[STALL_MEMORY]),
			 "io", rounded(stalls[STALL_IO]), "iowait", rounded(stalls[STALL_IOWAIT]),
			 "steal", rounded(stalls[STALL_STEAL]), "interrupts",
			 rounded(stalls[STALL_INTERRUPTS]));
}

static json_t *finding_object(const struct finding *finding)
{
	return json_pack("{ss so so so so}", "kind", finding_classes[finding->kind].name, "impact",
			 rounded(finding->impact), "cgroup", json_of_text(finding->cgroup), "pid",
			 finding->pid == NO_ID ? json_null() : json_integer(finding->pid), "text",
			 json_of_text(finding->text));
}

/* The members that are the same for every event. */
static json_t *diagnosis(const struct report *report)
{
	CLEANUP(findings_deinit) struct findings findings;
	json_t *objects = json_array();

	findings_init(&findings, report->span, report->last_second);
	array_each(finding, &findings.all)
		json_array_append_new(objects, finding_object(*finding));
	return json_pack("{so so}", "system", system_object(report->span), "findings", objects);
}

static void write_item(json_t *object, size_t index, FILE *out)
{
	fputs(index ? ", {" : "{", out);
	json_write_members(object, out);
	fputc('}', out);
}

/* Row by row, so that a report of 100,000 rows is never in memory as JSON. */
static void write_event(const struct report *report, const struct counter_contents *counters,
			json_t *shared, const struct sampled_event *event, FILE *out)
{
	struct sample_contents samples;

	sample_contents_init(&samples, report, event);
	fputc('{', out);
	json_write_members(heading(report, &samples.table), out);
	fputs(", ", out);
	json_write_members(json_incref(shared), out);
	fputs(", \"counters\": [", out);
	for (size_t i = 0; i < counters->groups.aggregate.rows.count; i++)
		write_item(counter_row(report, counters, &counters->groups.aggregate.rows.items[i]),
			   i, out);
	fputs("], \"rows\": [", out);
	for (size_t i = 0; i < samples.row_count; i++) {
		const struct row_view view = { &samples.table, &samples.table.rows.items[i],
					       .demangle = report->demangle };

		write_item(sample_row(&samples, &view), i, out);
	}
	fputs("]}\n", out);
	sample_contents_deinit(&samples);
}

void report_write_json(const struct report *report, FILE *out)
{
	json_auto_t *shared = diagnosis(report);
	struct counter_contents counters;

	counter_contents_init(&counters, report);
	for (size_t i = 0; i < MAX(report->event_count, 1); i++)
		write_event(report, &counters, shared,
			    report->event_count ? report->events[i] : NULL, out);
	counter_contents_deinit(&counters);
}
