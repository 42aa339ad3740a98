#include "tui/reports/contents.h"

#include "core/base/clock.h"

#include <inttypes.h>
#include <math.h>

struct query report_counter_query(const struct report *report)
{
	return (struct query){ report->span, report->event_count ? report->events[0] : NULL,
			       report->scope, .grouping = report->grouping };
}

void counter_contents_init(struct counter_contents *counters, const struct report *report)
{
	const struct query query = report_counter_query(report);

	*counters = (struct counter_contents){};
	if (!report->selection)
		return;
	counter_rows_init(&counters->groups, report->session, &query);
	counters->figures = selection_figures(report->selection, &counters->figure_count);
}

void counter_contents_deinit(struct counter_contents *counters)
{
	counter_rows_deinit(&counters->groups);
}

double reading_value(struct reading reading)
{
	return reading.counted ? reading.value : NAN;
}

struct query report_query(const struct report *report, const struct sampled_event *event)
{
	return (struct query){ report->span, event, report->scope, key_list_bits(&report->keys),
			       .children = true };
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
}

void sample_contents_deinit(struct sample_contents *samples)
{
	table_deinit(&samples->table);
	array_free(&samples->keys);
}

void report_notices(const struct report *report, const struct table *table,
		    struct notice_list *notices)
{
	notices_read(session_notices(report->session), notices);
	query_advice(&table->query, NULL, notices);
	if (table->throttled && session_source(report->session)->live)
		notice_list_add(notices, NOTICE_WARNING, "throttled",
				"the kernel paused sampling %" PRIu64
				" times, so CPU%% reads low: lower the rate with -F or -c",
				table->throttled);
}

double report_time(const struct report *report)
{
	const int64_t offset = session_source(report->session)->wall_offset;

	return offset ? round(clock_seconds(span_end(report->span) + offset) * 1000) / 1000 : NAN;
}
