/* The data that the text, JSON and CSV reports share. */
#pragma once

#include "tui/reports/columns.h"
#include "tui/reports/counter_rows.h"
#include "tui/reports/report.h"

struct counter_contents {
	struct counter_rows groups;
	const struct stat_column *columns;
	size_t column_count;
};

/* Empty for a recording. */
void counter_contents_init(struct counter_contents *counters, const struct report *report);
void counter_contents_deinit(struct counter_contents *counters);
/* The value, or NAN if it was not counted. */
double reading_value(struct reading reading);

struct sample_contents {
	struct table table;
	size_t row_count; /* of those to show */
	ARRAY(const struct column *) keys;
};

void sample_contents_init(struct sample_contents *samples, const struct report *report,
			  const struct sampled_event *event);
/* Whether any of its events is of waits, so that rows have the wait_columns. */
bool report_has_waits(const struct report *report);
void sample_contents_deinit(struct sample_contents *samples);

/* The session's notices, and those about this table. */
void report_notices(const struct report *report, const struct table *table,
		    struct notice_list *notices);
/* When the span ended, in Unix time; NAN if the source has no wall clock. */
double report_time(const struct report *report);
/* In Unix time, or 0. They go by the span's own intervals, which history may no longer have. */
uint64_t span_wall_start(const struct span *span);
uint64_t span_wall_end(const struct span *span);

struct date_text {
	char text[64];
};

/* Local time, as strftime writes it. Empty for the time 0. */
struct date_text date_text(uint64_t wall_time, const char *format);
/* "2026-12-31 03:00:00 to 03:00:10 +0100, 10 s". To be freed. */
char *period_text(const struct span *span);

/* The query behind the report's rows. */
struct query report_query(const struct report *report, const struct sampled_event *event);
/* The query behind its counters, and the hottest function beside them. */
struct query report_counter_query(const struct report *report);
