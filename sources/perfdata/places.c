#include "sources/perfdata/places.h"

#include "core/base/text.h"
#include "sources/perfdata/format.h"

enum {
	CACHE_VERSION = 1,
	CACHES_PER_CPU = 8
};

static struct cpuset read_cpus(struct cursor *in)
{
	const char *list = format_string(in);
	struct cpuset cpus = {};
	struct error ignored;

	/* A node with only memory has an empty list. */
	if (list && *list && !cpuset_parse(&cpus, list, &ignored))
		in->failed = true;
	return in->failed ? (struct cpuset){} : cpus;
}

static uint32_t read_count(struct cursor *in, uint32_t most)
{
	const uint32_t count = cursor_u32(in);

	in->failed |= count > most;
	return in->failed ? 0 : count;
}

static void read_siblings(struct survey *survey, struct cursor *in, enum place_level level)
{
	for (uint32_t left = read_count(in, CPU_LIMIT); left && !in->failed; left--) {
		const struct cpuset siblings = read_cpus(in);

		survey_set_siblings(survey, level, &siblings);
		cpuset_unite(&survey->online, &siblings);
	}
}

/* Each newer perf added a part at the end. What follows the last can be padding. */
bool places_read_cpus(struct survey *survey, struct cursor in, uint32_t cpu_count)
{
	const int cpus = (int)MIN(cpu_count, CPU_LIMIT);

	read_siblings(survey, &in, PLACE_SOCKET);
	read_siblings(survey, &in, PLACE_CORE);
	if (in.left < 2 * sizeof(uint32_t) * MAX(cpus, 1))
		return !in.failed;
	for (int cpu = 0; cpu < cpus; cpu++) {
		survey_set_id(survey, PLACE_CORE, cpu, (int)cursor_u32(&in));
		survey_set_id(survey, PLACE_SOCKET, cpu, (int)cursor_u32(&in));
	}
	if (in.left < sizeof(uint64_t))
		return true;
	read_siblings(survey, &in, PLACE_DIE);
	for (int cpu = 0; cpu < cpus && in.left; cpu++)
		survey_set_id(survey, PLACE_DIE, cpu, (int)cursor_u32(&in));
	return !in.failed;
}

bool places_read_nodes(struct survey *survey, struct cursor in)
{
	for (uint32_t left = read_count(&in, CPU_LIMIT); left && !in.failed; left--) {
		const int node = (int)cursor_u32(&in);

		cursor_bytes(&in, 2 * sizeof(uint64_t)); /* its memory, in all and free */

		const struct cpuset cpus = read_cpus(&in);

		cpuset_each(cpu, &cpus)
			survey_set_id(survey, PLACE_NODE, cpu, node);
	}
	return !in.failed;
}

bool places_read_caches(struct survey *survey, struct cursor in)
{
	if (cursor_u32(&in) != CACHE_VERSION)
		return !in.failed;
	for (uint32_t left = read_count(&in, CACHES_PER_CPU * CPU_LIMIT); left && !in.failed;
	     left--) {
		const int level = (int)cursor_u32(&in);

		cursor_bytes(&in, 3 * sizeof(uint32_t)); /* line size, sets and ways */

		const char *type = format_string(&in);

		format_string(&in); /* size */

		const struct cpuset cpus = read_cpus(&in);

		if (!text_equal(type, "Instruction"))
			survey_set_cache(survey, level, -1, &cpus);
	}
	return !in.failed;
}
