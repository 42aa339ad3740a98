/* A gzipped pprof profile: one sample for each stack, thread and event. */
#include "tui/reports/pprof_fields.h"
#include "tui/reports/pprof_tables.h"
#include "tui/reports/report.h"

#include <inttypes.h>

/* Cells that pprof cannot tell apart, and one of them, from which the rest is read. */
struct pprof_sample {
	const struct interval *interval;
	const struct cell *cell;
	uint64_t count, weight;
};

struct pprof_writer {
	const struct report *report;
	struct message profile;
	struct pprof_tables tables;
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
		key = hash_text(hash_mix(key, wait->reason), wait->waker);
	for (struct stack_iter iter = stack_iter(interval, cell); stack_next(&iter);)
		key = hash_mix(key, pprof_location(&writer->tables, interval, stack_frame(&iter)));
	return key;
}

static void gather(const struct interval *interval, const struct cell *cell, void *context)
{
	struct pprof_writer *writer = context;
	struct idmap_entry *entry =
		idmap_put(&writer->sample_numbers, sample_key(writer, interval, cell));

	if (!entry->number) {
		array_push(&writer->samples,
			   (struct pprof_sample){ .interval = interval, .cell = cell });
		entry->number = writer->samples.count;
	}
	writer->samples.items[entry->number - 1].count += cell->samples;
	writer->samples.items[entry->number - 1].weight += cell->weight;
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
	const struct thread *thread = &sample->interval->threads.items[sample->cell->thread];
	const struct detail *wait = wait_of(sample->interval, sample->cell);

	add_label(writer, message, "pid", LABEL_NUMBER, MAX(thread->pid, 0));
	add_label(writer, message, "tid", LABEL_NUMBER, MAX(thread->tid, 0));
	add_text_label(writer, message, "comm", thread->comm);
	add_text_label(writer, message, "process", thread->process_comm);
	add_text_label(writer, message, "cgroup", thread->cgroup);
	if (wait) {
		add_text_label(writer, message, "reason", wait_reason_name(wait->reason));
		add_text_label(writer, message, "waker", wait->waker);
	}
}

static void add_sample(struct pprof_writer *writer, const struct pprof_sample *sample, size_t event)
{
	struct message message = {}, list = {};

	for (struct stack_iter iter = stack_iter(sample->interval, sample->cell);
	     stack_next(&iter);)
		message_add_varint(&list, pprof_location(&writer->tables, sample->interval,
							 stack_frame(&iter)));
	if (sample->cell->flags & CELL_STACK_CUT)
		message_add_varint(&list, pprof_cut_location(&writer->tables));
	message_nest(&message, SAMPLE_LOCATIONS, &list);
	for (size_t i = 0; i < writer->report->event_count; i++) {
		message_add_varint(&list, i == event ? sample->count : 0);
		message_add_varint(&list, i == event ? sample->weight : 0);
	}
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

/* The first event leads. Fleet tools know a CPU profile by the types "samples" and "cpu". */
static void add_types(struct pprof_writer *writer, const struct sampled_event *event, bool leads)
{
	const bool is_time = event->unit == WEIGHT_CPU_TIME || event->unit == WEIGHT_WAIT_TIME;
	const char *unit = is_time ? "nanoseconds" : "count";
	const char *name = leads && event->unit == WEIGHT_CPU_TIME ? "cpu" : event->name;
	autofree char *samples = mem_printf("%s_samples", name);

	add_value_type(writer, PROFILE_SAMPLE_TYPE, leads ? "samples" : samples, "count");
	add_value_type(writer, PROFILE_SAMPLE_TYPE, name, unit);
	if (leads) {
		add_value_type(writer, PROFILE_PERIOD_TYPE, name, unit);
		message_add_number(&writer->profile, PROFILE_DEFAULT_SAMPLE_TYPE,
				   pprof_string(&writer->tables, name));
	}
}

/* Takes the text. */
static void add_comment(struct pprof_writer *writer, char *text)
{
	message_add_number(&writer->profile, PROFILE_COMMENT, pprof_string(&writer->tables, text));
	free(text);
}

/* The heaviest file that is no library. */
static void choose_main_program(struct pprof_writer *writer, const struct table *by_dso)
{
	array_each(row, &by_dso->rows) {
		const struct dso *dso = row_dso(row);

		if (dso->kind == DSO_FILE && !strstr(dso->name, ".so")) {
			pprof_mapping(&writer->tables, dso);
			return;
		}
	}
}

static void add_totals(struct pprof_writer *writer, const struct query *query, bool leads)
{
	struct table table;

	table_init(&table, query);
	choose_main_program(writer, &table);
	if (leads && table.total.samples)
		message_add_number(&writer->profile, PROFILE_PERIOD,
				   table.total.weight / table.total.samples);
	add_comment(writer, mem_printf("%s: %" PRIu64 " samples taken, %" PRIu64 " lost",
				       query->event->name, table.taken, table.lost));
	table_deinit(&table);
}

static void add_event(struct pprof_writer *writer, size_t event)
{
	const struct report *report = writer->report;
	const struct query query = { report->span, report->events[event], report->scope,
				     .keys = KEY_BIT(KEY_DSO) };

	add_types(writer, query.event, event == 0);
	add_totals(writer, &query, event == 0);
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

	if (source->wall_offset && span->intervals.count)
		message_add_number(&writer->profile, PROFILE_TIME,
				   span_start(span) + source->wall_offset);
	message_add_number(&writer->profile, PROFILE_DURATION, span_end(span) - span_start(span));
	add_comment(writer, mem_printf("ptop " PTOP_VERSION ", %s on %s",
				       source->target ?: "the whole system",
				       source->host ?: "an unknown host"));
}

void report_write_pprof(const struct report *report, FILE *out)
{
	struct pprof_writer writer = { .report = report };

	pprof_tables_init(&writer.tables, &writer.profile, report->demangle);
	add_origin(&writer);
	for (size_t i = 0; i < report->event_count; i++)
		add_event(&writer, i);
	pprof_tables_finish(&writer.tables);
	message_write_gzip(&writer.profile, out);
	message_deinit(&writer.profile);
}
