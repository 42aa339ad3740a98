#include "tui/reports/contents.h"

#include "core/base/clock.h"
#include "core/base/text.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

/* The first event that is shown by default, else the first of any kind; or NULL. */
static const struct sampled_event *main_event(const struct report *report)
{
	for (size_t i = 0; i < report->event_count; i++)
		if (!report->events[i]->on_request)
			return report->events[i];
	return report->event_count ? report->events[0] : NULL;
}

struct query report_counter_query(const struct report *report)
{
	return (struct query){ report->span, main_event(report), report->scope,
			       .grouping = report->grouping };
}

void counter_contents_init(struct counter_contents *counters, const struct report *report)
{
	const struct query query = report_counter_query(report);

	*counters = (struct counter_contents){};
	if (!report->selection)
		return;
	counter_rows_init(&counters->groups, report->session, &query);
	counters->columns = selection_columns(report->selection, &counters->column_count);
}

void counter_contents_deinit(struct counter_contents *counters)
{
	counter_rows_deinit(&counters->groups);
}

double reading_value(struct reading reading)
{
	return reading.counted ? reading.value : NAN;
}

bool report_has_waits(const struct report *report)
{
	for (size_t i = 0; i < report->event_count; i++)
		if (event_is_of_waits(report->events[i]))
			return true;
	return false;
}

struct query report_query(const struct report *report, const struct sampled_event *event)
{
	const unsigned keys = key_list_bits(&report->keys);

	return (struct query){ report->span,	 event,
			       report->scope,	 keys,
			       .children = true, .signals = keys & KEY_BIT(KEY_PID) };
}

void sample_contents_init(struct sample_contents *samples, const struct report *report,
			  const struct sampled_event *event)
{
	const struct query query = report_query(report, event);

	*samples = (struct sample_contents){};
	table_init(&samples->table, &query);
	samples->row_count = MIN(samples->table.rows.count, report->row_limit ?: SIZE_MAX);
	for (size_t i = 0; i < report->keys.count; i++) {
		array_push(&samples->keys, key_column(report->keys.keys[i]));
		if (report->keys.keys[i] == KEY_DCACHELINE)
			array_push(&samples->keys, &level_column);
	}
	if (!query.signals)
		return;

	/* A command line is long, so where it comes last it stays last. */
	const bool ends_long = report->keys.keys[report->keys.count - 1] == KEY_CMDLINE;

	samples->keys.count -= ends_long;
	array_push(&samples->keys, &user_column);
	array_push(&samples->keys, &rss_column);
	if (ends_long)
		array_push(&samples->keys, key_column(KEY_CMDLINE));
}

void sample_contents_deinit(struct sample_contents *samples)
{
	table_deinit(&samples->table);
	array_free(&samples->keys);
}

struct lack {
	const char *what, *perf_flag;
};

/* What the query needs and the recording lacks; zeroed if nothing. */
static struct lack missing_from_recording(const struct query *query)
{
	bool cpus = !query->scope->cpus && !(query->keys & KEY_BIT(KEY_CPU));
	bool cgroups = !(query->keys & KEY_BIT(KEY_CGROUP));

	for (enum key key = 0; key < KEY_COUNT; key++)
		if (query->keys & KEY_BIT(key) && key_grouping(key) != GROUPING_COUNT)
			cpus = false;
	array_each(interval, &query->span->intervals) {
		for (size_t i = 0; !cpus && i < (*interval)->cells.count; i++)
			cpus = (*interval)->cells.items[i].cpu != NO_ID;
		array_each(thread, &(*interval)->threads)
			cgroups |= thread->cgroup != NULL;
	}
	if (query->keys & DATA_KEYS && !query->event->has_data_address)
		return (struct lack){ "data addresses", "-d" };
	if (!cpus)
		return (struct lack){ "the CPUs of its samples", "--sample-cpu" };
	return cgroups ? (struct lack){} : (struct lack){ "cgroups", "--all-cgroups" };
}

void report_notices(const struct report *report, const struct table *table,
		    struct notice_list *notices)
{
	const struct source *source = session_source(report->session);
	const bool is_perf_data = !source->live && !source->stored;
	const struct lack lack = source->live || !table->taken
					 ? (struct lack){}
					 : missing_from_recording(&table->query);

	notices_read(session_notices(report->session), notices);
	if (lack.what && is_perf_data)
		notice_list_add(
			notices, NOTICE_WARNING, lack.perf_flag,
			"the recording lacks what was asked for: make it with `perf record %s`",
			lack.perf_flag);
	else if (lack.what)
		notice_list_add(notices, NOTICE_WARNING, lack.perf_flag,
				"the recording lacks %s: sort and narrow by something else",
				lack.what);
	query_advice(&table->query, NULL, notices);
	if (table->scaled)
		notice_list_add(
			notices, NOTICE_WARNING, "scaled",
			"'%s' took turns on the PMU, so its weights are estimates: sample fewer events",
			table->query.event->name);
	if (table->throttled && !is_perf_data)
		notice_list_add(notices, NOTICE_WARNING, "throttled",
				"the kernel paused sampling %" PRIu64
				" times, so %s low: lower the rate with -F or -c",
				table->throttled,
				table->query.event->unit == WEIGHT_CPU_TIME ? "CPU% reads"
									    : "weights read");
}

uint64_t span_wall_start(const struct span *span)
{
	const int64_t offset = span->intervals.count ? span->intervals.items[0]->wall_offset : 0;

	return offset ? span_start(span) + offset : 0;
}

uint64_t span_wall_end(const struct span *span)
{
	const size_t count = span->intervals.count;
	const int64_t offset = count ? span->intervals.items[count - 1]->wall_offset : 0;

	return offset ? span_end(span) + offset : 0;
}

double report_time(const struct report *report)
{
	const uint64_t end = span_wall_end(report->span);

	return end ? round(clock_seconds(end) * 1000) / 1000 : NAN;
}

struct date_text date_text(uint64_t wall_time, const char *format)
{
	struct date_text date;
	struct tm local;

	if (!wall_time || !localtime_r(&(time_t){ (time_t)(wall_time / SECOND) }, &local) ||
	    !strftime(date.text, sizeof(date.text), format, &local))
		*date.text = '\0';
	return date;
}

char *period_text(const struct span *span)
{
	const uint64_t start = span_wall_start(span), end = span_wall_end(span);
	const struct number_text length = number_duration(span_seconds(span));
	const char *gaps = span_gaps(span) ? " measured" : "";

	if (!start || !end)
		return mem_printf("%s%s", length.text, gaps);

	const bool one_zone = text_equal(date_text(start, "%z").text, date_text(end, "%z").text);
	const bool one_day = text_equal(date_text(start, "%F").text, date_text(end, "%F").text);

	return mem_printf("%s to %s, %s%s", date_text(start, one_zone ? "%F %T" : "%F %T %z").text,
			  date_text(end, one_day ? "%T %z" : "%F %T %z").text, length.text, gaps);
}
