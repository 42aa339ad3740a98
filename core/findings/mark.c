/* What a time line shows of an interval. */
#include "core/findings/findings.h"

#include <math.h>

/* With no counters and no clock, as in a perf.data of cycles, it is in billions a second. */
static double load_of(const struct span *alone)
{
	const struct interval *interval = alone->intervals.items[0];
	const double seconds = span_seconds(alone);
	const double busy =
		interval->counts ? counts_mode_seconds(interval->counts, ANY_CPU).busy : NAN;

	if (!(seconds > 0))
		return 0;
	if (!isnan(busy))
		return busy / seconds;
	array_each(entry, &interval->events) {
		const struct scope everything = {};
		CLEANUP(table_deinit) struct table totals = {};

		if (event_is_of_waits(entry->event))
			continue;
		table_init(&totals, &(struct query){ alone, entry->event, .scope = &everything });
		return (totals.has_cpu_time ? totals.total.cpu_seconds
					    : clock_seconds(totals.total.weight)) /
		       seconds;
	}
	return 0;
}

struct mark findings_mark(const struct span *span)
{
	struct interval **last = &span->intervals.items[span->intervals.count - 1];
	const struct span alone = { { last, 1, 1 } };
	CLEANUP(findings_deinit) struct findings findings;
	struct mark mark = { (*last)->start, (*last)->end, (*last)->wall_offset,
			     (*last)->cells.count, .load = (float)load_of(&alone) };

	findings_init(&findings, &alone, span);
	array_each(finding, &findings.all)
		mark.findings |= 1U << (*finding)->kind;
	return mark;
}
