#include "tui/reports/contents.h"

#include "core/base/clock.h"

#include <inttypes.h>
#include <math.h>

void counter_contents_init(struct counter_contents *counters, const struct report *report)
{
	const struct scope *scope = report->scope;
	const struct tally_request request = {
		.topology = session_topology(report->session),
		.grouping = report->grouping,
		.cpus = scope->cpus,
		.pid = scope->one_process ? scope->pid : NO_ID,
		.tid = scope->one_thread ? scope->tid : NO_ID,
		.cgroup = scope->cgroup,
	};
	ARRAY(const struct counts *) parts = {};

	*counters = (struct counter_contents){};
	if (!report->selection)
		return;
	array_each(interval, &report->span->intervals)
		array_push(&parts, (*interval)->counts);
	tally_init(&counters->tally, parts.items, parts.count, &request);
	counters->figures = selection_figures(report->selection, &counters->figure_count);
	array_free(&parts);
}

void counter_contents_deinit(struct counter_contents *counters)
{
	tally_deinit(&counters->tally);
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
	query_advice(&table->query, notices);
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
