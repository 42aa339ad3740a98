#include "core/topology/topology.h"

int place_compare_parents(const struct cpu_place *a, const struct cpu_place *b,
			  enum place_level level)
{
	const bool in_die = level == PLACE_CLUSTER || level == PLACE_CORE;

	if ((in_die || level == PLACE_DIE) && a->socket != b->socket)
		return COMPARE(a->socket, b->socket);
	return in_die ? COMPARE(a->die, b->die) : 0;
}

static bool share_level(const struct cpu_place *a, const struct cpu_place *b,
			enum place_level level)
{
	return a->ids[level] == b->ids[level] && place_compare_parents(a, b, level) == 0;
}

/* A sibling's id if one is placed already, else its own, or a new one if that is taken. */
static int id_for_new_cpu(const struct topology *joined, const struct topology *fresh, int cpu,
			  enum place_level level)
{
	const struct cpu_place *own = &joined->places.items[cpu];
	bool taken = false;
	int highest = -1;

	cpuset_each(other, &joined->cpus) {
		const struct cpu_place *place = &joined->places.items[other];
		const bool online = cpuset_has(&fresh->cpus, other);

		if (online &&
		    share_level(&fresh->places.items[other], &fresh->places.items[cpu], level))
			return place->ids[level];
		/* An offline CPU is on no sibling list. Trust its ids, but never to merge cores. */
		taken |= share_level(place, own, level) && (online || level == PLACE_CORE);
		highest = MAX(highest, place->ids[level]);
	}
	return taken ? highest + 1 : own->ids[level];
}

struct topology *topology_extend(const struct topology *known, const struct topology *fresh)
{
	struct topology *joined = mem_copy(known, sizeof(*known));
	const size_t count = MAX(known->places.count, fresh->places.count);

	joined->places.items = mem_alloc(count, sizeof(struct cpu_place));
	joined->places.count = joined->places.capacity = count;
	for (size_t cpu = 0; cpu < count; cpu++) {
		const bool is_new =
			cpu >= known->places.count ||
			(cpuset_has(&fresh->cpus, (int)cpu) && !cpuset_has(&known->cpus, (int)cpu));

		joined->places.items[cpu] = (is_new ? fresh : known)->places.items[cpu];
	}
	cpuset_unite(&joined->present, &fresh->present);
	cpuset_each(cpu, &fresh->cpus) {
		if (cpuset_has(&known->cpus, cpu))
			continue;
		for (enum place_level level = 0; level < PLACE_LEVEL_COUNT; level++)
			joined->places.items[cpu].ids[level] =
				id_for_new_cpu(joined, fresh, cpu, level);
		cpuset_add(&joined->cpus, cpu);
	}
	return joined;
}

void topology_destroy(struct topology *topology)
{
	if (!topology)
		return;
	array_free(&topology->places);
	free(topology);
}
