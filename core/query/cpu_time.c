#include "core/query/cpu_time.h"

#include "core/base/clock.h"
#include "core/query/function.h"

/* Clock speeds differ by CPU and by moment, so each CPU's busy time is shared out by cycles. */
static void share_busy_time(struct interval *interval, size_t event)
{
	const size_t cpus = interval->topology->places.count;
	autofree uint64_t *busy_cycles = mem_alloc(cpus, sizeof(*busy_cycles));
	autofree double *busy_seconds = mem_alloc(cpus, sizeof(*busy_seconds));

	frames_prepare(interval);
	array_each(cell, &interval->cells)
		if (cell->event == event && (size_t)cell->cpu < cpus &&
		    !cell_is_idle(interval, cell))
			busy_cycles[cell->cpu] += cell->weight;
	for (size_t cpu = 0; cpu < cpus; cpu++)
		if (!busy_cycles[cpu] ||
		    !counts_busy_seconds(interval->counts, (int)cpu, &busy_seconds[cpu]))
			busy_cycles[cpu] = 0;
	array_each(cell, &interval->cells)
		if (cell->event == event && (size_t)cell->cpu < cpus && busy_cycles[cell->cpu])
			cell->cpu_seconds = (float)(busy_seconds[cell->cpu] * (double)cell->weight /
						    (double)busy_cycles[cell->cpu]);
}

void cpu_time_assign(struct interval *interval)
{
	array_each(cell, &interval->cells) {
		const enum weight_unit unit = interval->events.items[cell->event].event->unit;

		if (unit == WEIGHT_CPU_TIME || unit == WEIGHT_WAIT_TIME)
			cell->cpu_seconds = (float)clock_seconds(cell->weight);
	}
	for (size_t i = 0; interval->counts && i < interval->events.count; i++)
		if (interval->events.items[i].event->unit == WEIGHT_CYCLES)
			share_busy_time(interval, i);
}
