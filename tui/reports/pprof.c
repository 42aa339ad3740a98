/* A gzipped pprof profile: one sample for each stack, thread and event. */
#include "core/base/clock.h"
#include "core/query/waits.h"
#include "tui/reports/contents.h"
#include "tui/reports/pprof_fields.h"
#include "tui/reports/pprof_tables.h"

#include <inttypes.h>
#include <math.h>

/* Fleet tools know a CPU profile by this type, which must be that of its period too. */
#define CPU_TYPE "cpu"
#define TIME_UNIT "nanoseconds"
#define NO_EVENT SIZE_MAX

/* Cells that pprof cannot tell apart, and one of them, from which the rest is read. */
struct pprof_sample {
	const struct interval *interval;
	struct cell cell;
	struct amount amount;
};

struct pprof_writer {
	const struct report *report;
	struct message profile;
	struct pprof_tables tables;
	size_t timed;		     /* the first event whose CPU time is known; or NO_EVENT */
	struct amount default_total; /* that event's, else the first's */
	/* Of the event being written. */
	ARRAY(struct pprof_sample) samples;
	struct idmap sample_numbers;
};

static const struct detail *wait_of(const struct interval *interval, const struct cell *cell)
{
	const struct detail *detail = cell_detail(interval, cell);

	return detail && detail->reason != WAIT_NONE ? detail : NULL;
}

static uint64_t sample_key(struct pprof_writer *writer, const struct interval *interval,
			   const struct cell *cell)
{
	const struct thread *thread = &interval->threads.items[cell->thread];
	const struct detail *wait = wait_of(interval, cell);
	uint64_t key = hash_mix(hash_mix(cell->flags & CELL_STACK_CUT, thread->pid), thread->tid);

	key = hash_text(hash_text(key, thread->comm), thread->process_comm);
	key = hash_text(key, thread->cgroup);
	if (wait)
		key = hash_text(hash_mix(key, wait_reason_of(interval, cell)), wait->waker);
	for (struct stack_iter iter = stack_iter(interval, cell); stack_next(&iter);)
		key = hash_mix(key, pprof_location(&writer->tables, interval, iter.location));
	return key;
}

static void gather(const struct interval *interval, const struct cell *cell, void *context)
{
	struct pprof_writer *writer = context;
	struct idmap_entry *entry =
		idmap_put(&writer->sample_numbers, sample_key(writer, interval, cell));

	if (!entry->number) {
		array_push(&writer->samples,
			   (struct pprof_sample){ .interval = interval, .cell = *cell });
		entry->number = writer->samples.count;
	}
	amount_add(&writer->samples.items[entry->number - 1].amount, cell);
}

static void add_label(struct pprof_writer *writer, struct message *sample, const char *key,
		      enum label_field field, uint64_t value)
{
	struct message label = {};

	if (!value)
		return;
	message_add_number(&label, LABEL_KEY, pprof_string(&writer->tables, key));
	message_add_number(&label, field, value);
	message_nest(sample, SAMPLE_LABEL, &label);
}

static void add_text_label(struct pprof_writer *writer, struct message *sample, const char *key,
			   const char *text)
{
	add_label(writer, sample, key, LABEL_TEXT, pprof_string(&writer->tables, text));
}

static void add_labels(struct pprof_writer *writer, struct message *message,
		       const struct pprof_sample *sample)
{
	const struct thread *thread = &sample->interval->threads.items[sample->cell.thread];
	const struct detail *wait = wait_of(sample->interval, &sample->cell);

	add_label(writer, message, "pid", LABEL_NUMBER, MAX(thread->pid, 0));
	add_label(writer, message, "tid", LABEL_NUMBER, MAX(thread->tid, 0));
	add_text_label(writer, message, "comm", thread->comm);
	add_text_label(writer, message, "process", thread->process_comm);
	add_text_label(writer, message, "cgroup", thread->cgroup);
	if (wait) {
		add_text_label(writer, message, "reason",
			       wait_reason_name(wait_reason_of(sample->interval, &sample->cell)));
		add_text_label(writer, message, "waker", wait->waker);
	}
}

/* A clock that comes first has CPU time as its weight. Else that is a further type, the last. */
static bool has_own_cpu_type(const struct pprof_writer *writer)
{
	return writer->timed != NO_EVENT && writer->report->events[0]->unit != WEIGHT_CPU_TIME;
}

static uint64_t cpu_nanoseconds(const struct sampled_event *event, const struct amount *amount)
{
	return event->unit == WEIGHT_CPU_TIME ? amount->weight
					      : (uint64_t)round(amount->cpu_seconds * SECOND);
}

static void add_sample(struct pprof_writer *writer, const struct pprof_sample *sample, size_t event)
{
	struct message message = {}, list = {};

	for (struct stack_iter iter = stack_iter(sample->interval, &sample->cell);
	     stack_next(&iter);)
		message_add_varint(
			&list, pprof_location(&writer->tables, sample->interval, iter.location));
	if (sample->cell.flags & CELL_STACK_CUT)
		message_add_varint(&list, pprof_cut_location(&writer->tables));
	message_nest(&message, SAMPLE_LOCATIONS, &list);
	for (size_t i = 0; i < writer->report->event_count; i++) {
		message_add_varint(&list, i == event ? sample->amount.samples : 0);
		message_add_varint(&list, i == event ? sample->amount.weight : 0);
	}
	if (has_own_cpu_type(writer))
		message_add_varint(&list, event == writer->timed
						  ? cpu_nanoseconds(writer->report->events[event],
								    &sample->amount)
						  : 0);
	message_nest(&message, SAMPLE_VALUES, &list);
	add_labels(writer, &message, sample);
	message_nest(&writer->profile, PROFILE_SAMPLE, &message);
}

static void add_value_type(struct pprof_writer *writer, enum profile_field field, const char *name,
			   const char *unit)
{
	struct message type = {};

	message_add_number(&type, VALUE_TYPE_NAME, pprof_string(&writer->tables, name));
	message_add_number(&type, VALUE_TYPE_UNIT, pprof_string(&writer->tables, unit));
	message_nest(&writer->profile, field, &type);
}

static const char *weight_unit(const struct sampled_event *event)
{
	return event->unit == WEIGHT_CPU_TIME || event->unit == WEIGHT_WAIT_TIME ? TIME_UNIT
	       : event->counts_bytes						 ? "bytes"
										 : "count";
}

static void add_types(struct pprof_writer *writer)
{
	const struct report *report = writer->report;

	for (size_t i = 0; i < report->event_count; i++) {
		const struct sampled_event *event = report->events[i];
		autofree char *samples = mem_printf("%s_samples", event->name);

		add_value_type(writer, PROFILE_SAMPLE_TYPE, i ? samples : "samples", "count");
		add_value_type(writer, PROFILE_SAMPLE_TYPE,
			       i == 0 && event->unit == WEIGHT_CPU_TIME ? CPU_TYPE : event->name,
			       weight_unit(event));
	}
	if (has_own_cpu_type(writer))
		add_value_type(writer, PROFILE_SAMPLE_TYPE, CPU_TYPE, TIME_UNIT);
}

/* CPU time where that is known, else the first event's weight. */
static void add_default_type(struct pprof_writer *writer)
{
	const bool is_timed = writer->timed != NO_EVENT;
	const struct sampled_event *event = writer->report->events[is_timed ? writer->timed : 0];
	const struct amount *total = &writer->default_total;
	const char *name = is_timed ? CPU_TYPE : event->name;

	add_value_type(writer, PROFILE_PERIOD_TYPE, name,
		       is_timed ? TIME_UNIT : weight_unit(event));
	message_add_number(&writer->profile, PROFILE_DEFAULT_SAMPLE_TYPE,
			   pprof_string(&writer->tables, name));
	if (total->samples)
		message_add_number(&writer->profile, PROFILE_PERIOD,
				   (is_timed ? cpu_nanoseconds(event, total) : total->weight) /
					   total->samples);
}

/* Takes the text. */
static void add_comment(struct pprof_writer *writer, char *text)
{
	message_add_number(&writer->profile, PROFILE_COMMENT, pprof_string(&writer->tables, text));
	free(text);
}

/* The heaviest file that is no library. */
static void choose_main_program(struct pprof_writer *writer, const struct table *functions)
{
	CLEANUP(table_deinit) struct table by_dso;

	table_derive(&by_dso, &(struct query){ .keys = KEY_BIT(KEY_DSO) }, functions);
	array_each(row, &by_dso.rows) {
		const struct dso *dso = row_dso(row);

		if (dso->kind == DSO_FILE && !strstr(dso->name, ".so")) {
			pprof_mapping(&writer->tables, dso);
			return;
		}
	}
}

static struct query event_query(const struct report *report, size_t event)
{
	struct query query = report_stack_query(report, FORMAT_PPROF, report->events[event]);

	query.children = false;
	return query;
}

static void add_totals(struct pprof_writer *writer, size_t event)
{
	const struct query query = event_query(writer->report, event);
	struct table table;

	table_init(&table, &query);
	choose_main_program(writer, &table);
	if (writer->timed == NO_EVENT && table.has_cpu_time &&
	    query.event->unit != WEIGHT_WAIT_TIME)
		writer->timed = event;
	if (event == 0 || event == writer->timed)
		writer->default_total = table.total;
	add_comment(writer, mem_printf("%s: %" PRIu64 " samples taken, %" PRIu64 " lost",
				       query.event->name, table.taken, table.lost));
	table_deinit(&table);
}

static void add_samples(struct pprof_writer *writer, size_t event)
{
	const struct query query = event_query(writer->report, event);

	query_each_cell(&query, gather, writer);
	array_each(sample, &writer->samples)
		add_sample(writer, sample, event);
	array_free(&writer->samples);
	idmap_deinit(&writer->sample_numbers);
}

static void add_origin(struct pprof_writer *writer)
{
	const struct source *source = session_source(writer->report->session);
	const struct span *span = writer->report->span;

	if (span_wall_start(span))
		message_add_number(&writer->profile, PROFILE_TIME, span_wall_start(span));
	/* Readers divide by it, so gaps do not count. */
	message_add_number(&writer->profile, PROFILE_DURATION,
			   llround(span_seconds(span) * SECOND));
	add_comment(writer, mem_printf("ptop " PTOP_VERSION ", %s on %s",
				       source_measured_target(source) ?: "the whole system",
				       source->host ?: "an unknown host"));
}

void report_write_pprof(const struct report *report, FILE *out)
{
	struct pprof_writer writer = { .report = report, .timed = NO_EVENT };

	pprof_tables_init(&writer.tables, &writer.profile, report->demangle,
			  session_stack_key(report->session) == KEY_FUNCTION);
	add_origin(&writer);
	for (size_t i = 0; i < report->event_count; i++)
		add_totals(&writer, i);
	add_types(&writer);
	if (report->event_count)
		add_default_type(&writer);
	for (size_t i = 0; i < report->event_count; i++)
		add_samples(&writer, i);
	pprof_tables_finish(&writer.tables);
	message_write_gzip(&writer.profile, out);
	message_deinit(&writer.profile);
}
