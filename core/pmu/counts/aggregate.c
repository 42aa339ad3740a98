#include "core/pmu/counts/aggregate.h"

#include "core/base/text.h"
#include "core/pmu/counts/layout.h"

/* An event that was added midway is scaled to the whole duration, so that its rate is right. */
static struct reading reading_scaled_to(const struct count *count, uint64_t measured,
					uint64_t whole)
{
	struct reading reading = count_reading(count);

	if (reading.counted && measured && measured < whole) {
		reading.value *= (double)whole / (double)measured;
		reading.estimated = true;
	}
	return reading;
}

static struct reading exactly(uint64_t value)
{
	return (struct reading){ .value = (double)value, .counted = true };
}

static int count_measured_cpus(const struct counts *counts)
{
	int measured = 0;

	for (int cpu = 0; counts_find_cpu(counts, cpu); cpu++)
		measured += counts_has_cpu(counts, cpu);
	return measured;
}

/*
 * A count with no known CPU is added to a group that has all the CPUs, and makes any other group's
 * sum unknown. User and system time differ: the ANY_CPU row holds their totals, and the CPUs' rows
 * hold estimates of their parts.
 */
static void add_any_cpu_count(struct count *sum, const struct count *any_cpu, size_t column,
			      bool has_all)
{
	const bool is_total = column >= COLUMN_USER && column <= COLUMN_GUEST;

	if (has_all && is_total)
		*sum = *any_cpu;
	else if (has_all)
		count_add(sum, any_cpu);
	else if (!is_total || any_cpu->missed > any_cpu->covered / 10)
		*sum = (struct count){};
}

static struct reading *read_cpus(const struct counts *counts, const struct cpuset *cpus,
				 int all_measured)
{
	const size_t width = counts->columns.count;
	struct reading *readings = mem_alloc(width, sizeof(*readings));
	autofree struct count *sums = mem_alloc(width, sizeof(*sums));
	const struct count *anywhere = counts_find_cpu(counts, ANY_CPU);
	int measured = 0;

	cpuset_each(cpu, cpus) {
		counts_add_row(counts, sums, counts_find_cpu(counts, cpu));
		measured += counts_has_cpu(counts, cpu);
	}
	for (size_t i = 0; i < width; i++) {
		if (anywhere && (anywhere[i].counted || anywhere[i].missed > 0))
			add_any_cpu_count(&sums[i], &anywhere[i], i, measured == all_measured);
		readings[i] = reading_scaled_to(&sums[i], counts->columns.items[i].duration,
						counts->duration);
	}
	readings[COLUMN_DURATION] = exactly(counts->duration);
	return readings;
}

static void add_cpu_rows(struct aggregate *aggregate, const struct aggregate_request *request)
{
	const int measured = aggregate->sum ? count_measured_cpus(aggregate->sum) : 0;
	struct group_map map;

	group_map_init(&map, request->topology, request->grouping);
	array_each(group, &map.groups) {
		struct aggregate_row row = { .group = *group, .pid = -1 };

		if (request->cpus)
			cpuset_intersect(&row.group.cpus, request->cpus);
		if (cpuset_next(&row.group.cpus, -1) < 0)
			continue;
		if (aggregate->sum)
			row.readings = read_cpus(aggregate->sum, &row.group.cpus, measured);
		row.whole_cpus = aggregate->sum && aggregate->sum->whole_cpus;
		array_push(&aggregate->rows, row);
	}
	group_map_deinit(&map);
}

static bool in_cgroup(const char *path, const char *cgroup)
{
	const char *rest = path ? text_after(path, cgroup) : NULL;

	return rest && (!*rest || *rest == '/' || text_equal(cgroup, "/"));
}

static bool is_wanted(const struct counted_thread *thread, const struct aggregate_request *request)
{
	return (request->pid < 0 || thread->pid == request->pid) &&
	       (request->tid < 0 || thread->tid == request->tid) &&
	       (!request->cgroup || in_cgroup(thread->cgroup, request->cgroup));
}

static void add_thread_row(struct aggregate *aggregate, size_t index, const struct cpuset *cpus)
{
	const struct counts *counts = aggregate->sum;
	const struct counted_thread *thread = &counts->threads.items[index];
	struct aggregate_row *row = array_extend(&aggregate->rows, 1);

	*row = (struct aggregate_row){
		.group = { .id = GROUP_ID_UNSET, .label = "others", .cpus = *cpus },
		.pid = thread->pid,
		.readings = mem_alloc(counts->columns.count, sizeof(struct reading)),
	};
	row->group.id.thread = thread->tid;
	if (thread->tid != OTHER_THREADS)
		snprintf(row->group.label, sizeof(row->group.label), "%.32s-%d",
			 thread->comm ?: "?", thread->tid);
	for (size_t i = 0; i < counts->columns.count; i++)
		row->readings[i] = reading_scaled_to(&counts_thread_cells(counts, index)[i],
						     counts->columns.items[i].thread_duration,
						     counts->thread_duration);
	row->readings[COLUMN_DURATION] = exactly(counts->thread_duration);
	row->readings[COLUMN_CAPACITY] = exactly(counts->thread_duration);
	for (size_t i = COLUMN_IOWAIT; i <= COLUMN_INTERRUPTS; i++)
		row->readings[i] = (struct reading){};
}

/* As unsigned, OTHER_THREADS comes last. */
static int compare_tids(const void *a, const void *b, void *threads)
{
	const struct counted_thread *all = threads;

	return COMPARE((unsigned)all[*(const size_t *)a].tid,
		       (unsigned)all[*(const size_t *)b].tid);
}

static void add_thread_rows(struct aggregate *aggregate, const struct aggregate_request *request)
{
	struct counted_thread *threads = aggregate->sum->threads.items;
	autofree size_t *order = mem_alloc(aggregate->sum->threads.count, sizeof(*order));
	size_t count = 0;

	for (size_t i = 0; i < aggregate->sum->threads.count; i++)
		if (is_wanted(&threads[i], request))
			order[count++] = i;
	qsort_r(order, count, sizeof(*order), compare_tids, threads);
	array_reserve(&aggregate->rows, count);
	for (size_t i = 0; i < count; i++)
		add_thread_row(aggregate, order[i], &request->topology->cpus);
}

void aggregate_init(struct aggregate *aggregate, const struct counts *const *parts, size_t count,
		    const struct aggregate_request *request)
{
	const bool by_thread = request->grouping == GROUP_THREAD;

	*aggregate = (struct aggregate){ .sum = counts_sum(parts, count, by_thread) };
	for (size_t i = 0; aggregate->sum && i < aggregate->sum->columns.count; i++) {
		const struct count_column *column = &aggregate->sum->columns.items[i];

		array_push(&aggregate->events, (struct aggregate_event){ column->name, column->unit,
									 i < TIME_COLUMN_COUNT });
	}
	if (!by_thread)
		add_cpu_rows(aggregate, request);
	else if (aggregate->sum)
		add_thread_rows(aggregate, request);
}

void aggregate_deinit(struct aggregate *aggregate)
{
	array_each(row, &aggregate->rows)
		free(row->readings);
	array_free(&aggregate->rows);
	array_free(&aggregate->events);
	counts_destroy(TAKE(aggregate->sum));
}

struct reading aggregate_reading(const struct aggregate *aggregate, const struct aggregate_row *row,
				 const char *event)
{
	for (size_t i = 0; row->readings && i < aggregate->events.count; i++)
		if (text_equal(aggregate->events.items[i].name, event))
			return row->readings[i];
	return (struct reading){};
}
