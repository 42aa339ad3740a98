#include "core/topology/survey.h"

/* Leaves room to number newcomers above any id. */
enum {
	ID_LIMIT = 1 << 30
};

static const struct surveyed_cpu unknown_cpu = {
	.place.ids = { [0 ... PLACE_LEVEL_COUNT - 1] = -1 },
	.first_sibling = { [0 ... PLACE_LEVEL_COUNT - 1] = -1 },
};

static struct surveyed_cpu *surveyed(struct survey *survey, int cpu)
{
	while (survey->cpus.count <= (size_t)cpu)
		array_push(&survey->cpus, unknown_cpu);
	return &survey->cpus.items[cpu];
}

void survey_set_id(struct survey *survey, enum place_level level, int cpu, int id)
{
	if (cpu >= 0 && cpu < CPU_LIMIT)
		surveyed(survey, cpu)->place.ids[level] = id >= 0 && id < ID_LIMIT ? id : -1;
}

void survey_set_siblings(struct survey *survey, enum place_level level,
			 const struct cpuset *siblings)
{
	const int first = cpuset_next(siblings, -1);

	cpuset_each(cpu, siblings)
		surveyed(survey, cpu)->first_sibling[level] = first;
}

void survey_set_cache(struct survey *survey, int cache_level, int id, const struct cpuset *siblings)
{
	const int first = cpuset_next(siblings, -1);

	cpuset_each(cpu, siblings) {
		struct surveyed_cpu *facts = surveyed(survey, cpu);

		if (cache_level <= facts->place.cache_level)
			continue;
		facts->place.cache_level = cache_level;
		facts->first_sibling[PLACE_CACHE] = first;
		survey_set_id(survey, PLACE_CACHE, cpu, id);
	}
}

bool survey_has_siblings(const struct survey *survey, enum place_level level, int cpu)
{
	return (size_t)cpu < survey->cpus.count &&
	       survey->cpus.items[cpu].first_sibling[level] >= 0;
}

/* One CPU at the level that is being settled. */
struct member {
	struct cpu_place *place;
	enum place_level level;
	int cpu;
	int64_t unit; /* the same for the CPUs of one socket, one core and so on */
};

static int64_t unit_of(const struct surveyed_cpu *facts, enum place_level level, int cpu)
{
	if (facts->first_sibling[level] >= 0)
		return facts->first_sibling[level];
	/* Core ids repeat on real machines, so only a list makes two CPUs one core. */
	if (level == PLACE_CORE)
		return cpu;
	return (int64_t)CPU_LIMIT + 1 + facts->place.ids[level];
}

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return place_compare_parents(a->place, b->place, a->level)
		       ?: COMPARE(a->unit, b->unit) ?: COMPARE(a->cpu, b->cpu);
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

static bool ids_tell_apart(const int *ids, size_t count)
{
	autofree int *sorted = mem_copy(ids, count * sizeof(*ids));

	qsort(sorted, count, sizeof(*sorted), compare_ids);
	for (size_t i = 1; i < count; i++)
		if (sorted[i] == sorted[i - 1])
			return false;
	return sorted[0] >= 0;
}

/* The members have one parent. Each unit keeps its id if all can, else they count from 0. */
static void number_units(const struct member *members, size_t count, enum place_level level)
{
	autofree int *ids = mem_alloc(count, sizeof(*ids));
	size_t units = 0;

	for (size_t i = 0; i < count; i++) {
		if (i == 0 || members[i].unit != members[i - 1].unit)
			ids[units++] = -1;
		if (ids[units - 1] < 0)
			ids[units - 1] = members[i].place->ids[level];
	}

	const bool keep = ids_tell_apart(ids, units);

	for (size_t i = 0, unit = 0; i < count; i++) {
		unit += i > 0 && members[i].unit != members[i - 1].unit;
		members[i].place->ids[level] = keep ? ids[unit] : (int)unit;
	}
}

static void settle_level(struct survey *survey, enum place_level level)
{
	ARRAY(struct member) members = {};

	cpuset_each(cpu, &survey->online) {
		struct surveyed_cpu *facts = &survey->cpus.items[cpu];

		if (level != PLACE_CACHE || facts->place.cache_level)
			array_push(&members, (struct member){ &facts->place, level, cpu,
							      unit_of(facts, level, cpu) });
	}
	array_sort(&members, compare_members);
	for (size_t start = 0, end = 0; start < members.count; start = end) {
		while (end < members.count &&
		       place_compare_parents(members.items[start].place, members.items[end].place,
					     level) == 0)
			end++;
		number_units(&members.items[start], end - start, level);
	}
	array_free(&members);
}

/* Node numbers are the ones that numactl takes, so they stay. A kernel without NUMA has node 0. */
static void settle_nodes(struct survey *survey)
{
	cpuset_each(cpu, &survey->online)
		if (survey->cpus.items[cpu].place.node >= 0)
			return;
	cpuset_each(cpu, &survey->online)
		survey->cpus.items[cpu].place.node = 0;
}

struct topology *survey_finish(struct survey *survey)
{
	struct topology *topology = NEW(struct topology);
	const int last = cpuset_last(&survey->online);

	surveyed(survey, MAX(last, 0));
	settle_nodes(survey);
	for (enum place_level level = PLACE_SOCKET; level < PLACE_LEVEL_COUNT; level++)
		settle_level(survey, level);

	topology->cpus = topology->present = survey->online;
	cpuset_unite(&topology->present, &survey->present);
	for (int cpu = 0; cpu <= last; cpu++)
		array_push(&topology->places, cpuset_has(&survey->online, cpu)
						      ? survey->cpus.items[cpu].place
						      : unknown_cpu.place);
	survey_deinit(survey);
	return topology;
}

void survey_deinit(struct survey *survey)
{
	array_free(&survey->cpus);
}
