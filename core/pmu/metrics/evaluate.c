/* The value of a metric in one row of counts. */
#include "core/base/idmap.h"
#include "core/base/text.h"
#include "core/pmu/counts/layout.h"
#include "core/pmu/metrics/metric.h"

#include <math.h>

static size_t count_sockets(const struct topology *topology, const struct cpuset *cpus)
{
	CLEANUP(idmap_deinit) struct idmap sockets = {};
	size_t count = 0;

	cpuset_each(cpu, cpus)
		if (cpuset_has(&topology->cpus, cpu))
			count += !idmap_put(&sockets, (uint64_t)topology->places.items[cpu].socket)
					  ->number++;
	return count;
}

static void set_sizes(struct metric *metric, const struct cpuset *cpus)
{
	if (!metric->sizes.count)
		return;
	const double sockets = (double)count_sockets(metric->topology, cpus);
	const double all = (double)count_sockets(metric->topology, &metric->topology->cpus);

	array_each(size, &metric->sizes)
		metric->expr.steps.items[size->step].number =
			size->by_socket ? size->whole * sockets / all : cpuset_count(cpus);
}

static uint64_t core_key(const struct topology *topology, int cpu)
{
	const struct cpu_place *place = &topology->places.items[cpu];

	return (uint64_t)(uint16_t)place->socket << 48 | (uint64_t)(uint16_t)place->die << 32 |
	       (uint32_t)place->core;
}

static bool has_whole_cores(const struct topology *topology, const struct aggregate_row *row)
{
	CLEANUP(idmap_deinit) struct idmap cores = {};

	if (!topology || !row->whole_cpus)
		return false;
	cpuset_each(cpu, &row->group.cpus)
		if (cpuset_has(&topology->cpus, cpu))
			idmap_put(&cores, core_key(topology, cpu));
	cpuset_each(cpu, &topology->cpus)
		if (!cpuset_has(&row->group.cpus, cpu) &&
		    idmap_find(&cores, core_key(topology, cpu)))
			return false;
	return true;
}

/* In cycles a nanosecond. */
#define FASTEST_CLOCK 6.5
#define MOST_FOR_WAKING 0.2 /* entering and leaving idle are counted as idle time */

static struct reading count_spinning_cpus(const struct aggregate *aggregate)
{
	struct reading found = {};
	const struct count *cells;

	for (size_t i = 0; aggregate->sum && i < aggregate->events.count; i++) {
		if (!text_equal(aggregate->events.items[i].name, "cycles"))
			continue;
		found.counted = true;
		for (int cpu = 0; (cells = counts_find_cpu(aggregate->sum, cpu)); cpu++)
			found.value += cells[i].value >
				       FASTEST_CLOCK * cells[COLUMN_BUSY].value +
					       MOST_FOR_WAKING * cells[COLUMN_CAPACITY].value;
	}
	return found;
}

static struct reading read_input(const struct aggregate *aggregate, const struct aggregate_row *row,
				 const char *name)
{
	const bool is_idle_time = text_equal(name, METRIC_IDLE_TIME);

	if (!is_idle_time && !text_equal(name, METRIC_SPINNING_CPUS))
		return aggregate_reading(aggregate, row, name);
	if (!row->whole_cpus)
		return (struct reading){ .counted = row->readings };
	if (!is_idle_time)
		return count_spinning_cpus(aggregate);

	const struct reading capacity = aggregate_reading(aggregate, row, EVENT_CAPACITY_TIME);
	struct reading busy = aggregate_reading(aggregate, row, EVENT_BUSY_TIME);

	busy.value = MAX(capacity.value - busy.value, 0);
	return busy;
}

struct reading metric_evaluate(struct metric *metric, const struct aggregate *aggregate,
			       const struct aggregate_row *row)
{
	bool estimated = metric->estimated;

	if (metric->whole_cores && !has_whole_cores(metric->topology, row))
		return (struct reading){};
	set_sizes(metric, &row->group.cpus);
	for (size_t i = 0; i < metric->inputs.count; i++) {
		const struct metric_input *input = &metric->inputs.items[i];
		const struct reading reading = read_input(aggregate, row, input->event);

		expr_ids_set(&metric->ids, i, reading.counted ? reading.value / input->unit : NAN);
		estimated = estimated || (reading.counted && reading.estimated);
	}
	const double value = expr_evaluate(&metric->expr, &metric->ids) * metric->scale;

	return isfinite(value) ? (struct reading){ value, true, estimated } : (struct reading){};
}
