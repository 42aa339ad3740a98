#include "core/topology/builder.h"

/* Low enough that CPUs that come online later can be numbered above any id. */
enum {
	ID_LIMIT = 1 << 30
};

static const struct builder_cpu unknown_cpu = {
	.place.ids = { [0 ... PLACE_LEVEL_COUNT - 1] = -1 },
	.first_sibling = { [0 ... PLACE_LEVEL_COUNT - 1] = -1 },
};

static struct builder_cpu *builder_cpu(struct topology_builder *builder, int cpu)
{
	while (builder->cpus.count <= (size_t)cpu)
		array_push(&builder->cpus, unknown_cpu);
	return &builder->cpus.items[cpu];
}

void topology_builder_set_id(struct topology_builder *builder, enum place_level level, int cpu,
			     int id)
{
	if (cpu >= 0 && cpu < CPU_LIMIT)
		builder_cpu(builder, cpu)->place.ids[level] = id >= 0 && id < ID_LIMIT ? id : -1;
}

void topology_builder_set_siblings(struct topology_builder *builder, enum place_level level,
				   const struct cpuset *siblings)
{
	const int first = cpuset_next(siblings, -1);

	cpuset_each(cpu, siblings)
		builder_cpu(builder, cpu)->first_sibling[level] = first;
}

void topology_builder_set_cache(struct topology_builder *builder, int cache_level, int id,
				const struct cpuset *siblings)
{
	const int first = cpuset_next(siblings, -1);

	cpuset_each(cpu, siblings) {
		struct builder_cpu *facts = builder_cpu(builder, cpu);

		if (cache_level <= facts->place.cache_level)
			continue;
		facts->place.cache_level = cache_level;
		facts->first_sibling[PLACE_CACHE] = first;
		topology_builder_set_id(builder, PLACE_CACHE, cpu, id);
	}
}

bool topology_builder_has_siblings(const struct topology_builder *builder, enum place_level level,
				   int cpu)
{
	return (size_t)cpu < builder->cpus.count &&
	       builder->cpus.items[cpu].first_sibling[level] >= 0;
}

/* One CPU at the level whose ids are being assigned. */
struct level_cpu {
	struct cpu_place *place;
	enum place_level level;
	int cpu;
	int64_t unit; /* the same for the CPUs of one socket, one core and so on */
};

static int64_t unit_of(const struct builder_cpu *facts, enum place_level level, int cpu)
{
	if (facts->first_sibling[level] >= 0)
		return facts->first_sibling[level];
	/* Core ids repeat on real machines, so only a list makes two CPUs one core. */
	if (level == PLACE_CORE)
		return cpu;
	return (int64_t)CPU_LIMIT + 1 + facts->place.ids[level];
}

static int compare_level_cpus(const void *left, const void *right)
{
	const struct level_cpu *a = left, *b = right;

	return place_compare_parents(a->place, b->place, a->level)
		       ?: COMPARE(a->unit, b->unit) ?: COMPARE(a->cpu, b->cpu);
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

static bool ids_are_distinct(const int *ids, size_t count)
{
	autofree int *sorted = mem_copy(ids, count * sizeof(*ids));

	qsort(sorted, count, sizeof(*sorted), compare_ids);
	for (size_t i = 1; i < count; i++)
		if (sorted[i] == sorted[i - 1])
			return false;
	return sorted[0] >= 0;
}

/* The CPUs share a parent. Their units keep their ids if those are distinct, else count from 0. */
static void number_units(const struct level_cpu *cpus, size_t count, enum place_level level)
{
	autofree int *ids = mem_alloc(count, sizeof(*ids));
	size_t units = 0;

	for (size_t i = 0; i < count; i++) {
		if (i == 0 || cpus[i].unit != cpus[i - 1].unit)
			ids[units++] = -1;
		if (ids[units - 1] < 0)
			ids[units - 1] = cpus[i].place->ids[level];
	}

	const bool keep = ids_are_distinct(ids, units);

	for (size_t i = 0, unit = 0; i < count; i++) {
		unit += i > 0 && cpus[i].unit != cpus[i - 1].unit;
		cpus[i].place->ids[level] = keep ? ids[unit] : (int)unit;
	}
}

static void assign_level_ids(struct topology_builder *builder, enum place_level level)
{
	ARRAY(struct level_cpu) cpus = {};

	cpuset_each(cpu, &builder->online) {
		struct builder_cpu *facts = &builder->cpus.items[cpu];

		if (level != PLACE_CACHE || facts->place.cache_level)
			array_push(&cpus, (struct level_cpu){ &facts->place, level, cpu,
							      unit_of(facts, level, cpu) });
	}
	array_sort(&cpus, compare_level_cpus);
	for (size_t start = 0, end = 0; start < cpus.count; start = end) {
		while (end < cpus.count && place_compare_parents(cpus.items[start].place,
								 cpus.items[end].place, level) == 0)
			end++;
		number_units(&cpus.items[start], end - start, level);
	}
	array_free(&cpus);
}

/* Node numbers are the ones that numactl takes, so they stay. A kernel without NUMA has node 0. */
static void assign_nodes(struct topology_builder *builder)
{
	cpuset_each(cpu, &builder->online)
		if (builder->cpus.items[cpu].place.node >= 0)
			return;
	cpuset_each(cpu, &builder->online)
		builder->cpus.items[cpu].place.node = 0;
}

struct topology *topology_builder_finish(struct topology_builder *builder)
{
	struct topology *topology = NEW(struct topology);
	const int last = cpuset_last(&builder->online);

	builder_cpu(builder, MAX(last, 0));
	assign_nodes(builder);
	for (enum place_level level = PLACE_SOCKET; level < PLACE_LEVEL_COUNT; level++)
		assign_level_ids(builder, level);

	topology->cpus = topology->present = builder->online;
	cpuset_unite(&topology->present, &builder->present);
	for (int cpu = 0; cpu <= last; cpu++)
		array_push(&topology->places, cpuset_has(&builder->online, cpu)
						      ? builder->cpus.items[cpu].place
						      : unknown_cpu.place);
	topology_builder_deinit(builder);
	return topology;
}

void topology_builder_deinit(struct topology_builder *builder)
{
	array_free(&builder->cpus);
}
