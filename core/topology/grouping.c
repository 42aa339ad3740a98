#include "core/topology/grouping.h"

static struct group_id id_of(const struct cpu_place *place, int cpu, enum grouping grouping)
{
	struct group_id id = GROUP_ID_UNSET;

	/* A cache can span dies and sockets, so they identify it only if its own id is unknown. */
	if (grouping == GROUP_CACHE && place->cache < 0)
		grouping = GROUP_DIE;
	const bool in_die =
		grouping == GROUP_DIE || grouping == GROUP_CLUSTER || grouping == GROUP_CORE;

	id.node = grouping == GROUP_NODE ? place->node : -1;
	id.socket = grouping == GROUP_SOCKET || in_die ? place->socket : -1;
	id.die = in_die ? place->die : -1;
	id.cluster = grouping == GROUP_CLUSTER ? place->cluster : -1;
	id.cache = grouping == GROUP_CACHE ? place->cache : -1;
	id.core = grouping == GROUP_CORE ? place->core : -1;
	id.cpu = grouping == GROUP_CPU ? cpu : -1;
	return id;
}

const char *grouping_name(enum grouping grouping)
{
	static const char *const names[GROUPING_COUNT] = {
		[GROUP_GLOBAL] = "global", [GROUP_NODE] = "node",	[GROUP_SOCKET] = "socket",
		[GROUP_DIE] = "die",	   [GROUP_CLUSTER] = "cluster", [GROUP_CACHE] = "cache",
		[GROUP_CORE] = "core",	   [GROUP_CPU] = "CPU",		[GROUP_THREAD] = "thread",
	};

	return names[grouping];
}

enum grouping grouping_default(const struct topology *topology)
{
	const struct cpu_place *places = topology->places.items;
	const int first = cpuset_next(&topology->cpus, -1);

	cpuset_each(cpu, &topology->cpus)
		if (places[cpu].socket != places[first].socket)
			return GROUP_SOCKET;
	return GROUP_CORE;
}

struct placed_cpu {
	struct group_id id;
	int cpu;
};

static int compare_placed(const void *left, const void *right)
{
	const struct group_id *a = &((const struct placed_cpu *)left)->id;
	const struct group_id *b = &((const struct placed_cpu *)right)->id;
	const int order[] = {
		COMPARE(a->node, b->node),   COMPARE(a->socket, b->socket),
		COMPARE(a->die, b->die),     COMPARE(a->cluster, b->cluster),
		COMPARE(a->cache, b->cache), COMPARE(a->core, b->core),
		COMPARE(a->cpu, b->cpu),
	};

	for (size_t i = 0; i < COUNT_OF(order); i++)
		if (order[i])
			return order[i];
	return 0;
}

/* Adds "-D0" or the like, unless the number is unset. */
static void label_part(struct group *group, const char *letters, int number)
{
	const size_t used = strlen(group->label);

	if (number >= 0)
		snprintf(group->label + used, sizeof(group->label) - used, "%s%s%d",
			 used ? "-" : "", letters, number);
}

/* perf's S0-D0-L3-ID0, less the die or the socket if the cache spans several. */
static void label_cache(struct group *group, const struct topology *topology)
{
	struct cpu_place common = topology->places.items[cpuset_next(&group->cpus, -1)];

	cpuset_each(cpu, &group->cpus) {
		if (topology->places.items[cpu].socket != common.socket)
			common.socket = common.die = -1;
		if (topology->places.items[cpu].die != common.die)
			common.die = -1;
	}
	label_part(group, "S", common.socket);
	label_part(group, "D", common.die);
	label_part(group, "L", common.cache_level);
	label_part(group, "ID", common.cache);
}

static void label_group(struct group *group, const struct topology *topology,
			enum grouping grouping)
{
	if (group->id.cache >= 0)
		label_cache(group, topology);
	label_part(group, "N", group->id.node);
	label_part(group, "S", group->id.socket);
	label_part(group, "D", group->id.die);
	label_part(group, "CLS", group->id.cluster);
	label_part(group, "C", group->id.core);
	label_part(group, "CPU", group->id.cpu);
	if (!*group->label)
		snprintf(group->label, sizeof(group->label), grouping == GROUP_NODE ? "N?" : "all");
}

void group_map_init(struct group_map *map, const struct topology *topology, enum grouping grouping)
{
	ARRAY(struct placed_cpu) cpus = {};

	*map = (struct group_map){};
	if (grouping == GROUP_THREAD)
		return;
	cpuset_each(cpu, &topology->cpus) {
		const struct group_id id = id_of(&topology->places.items[cpu], cpu, grouping);

		array_push(&cpus, (struct placed_cpu){ id, cpu });
		while (map->of_cpu.count <= (size_t)cpu)
			array_push(&map->of_cpu, -1);
	}
	array_sort(&cpus, compare_placed);
	array_each(placed, &cpus) {
		if (placed == cpus.items || compare_placed(placed, placed - 1))
			array_push(&map->groups, (struct group){ .id = placed->id });
		cpuset_add(&map->groups.items[map->groups.count - 1].cpus, placed->cpu);
		map->of_cpu.items[placed->cpu] = (int)map->groups.count - 1;
	}
	array_each(group, &map->groups)
		label_group(group, topology, grouping);
	array_free(&cpus);
}

void group_map_deinit(struct group_map *map)
{
	array_free(&map->groups);
	array_free(&map->of_cpu);
}

const struct group *group_map_find(const struct group_map *map, int cpu)
{
	if (cpu < 0 || (size_t)cpu >= map->of_cpu.count || map->of_cpu.items[cpu] < 0)
		return NULL;
	return &map->groups.items[map->of_cpu.items[cpu]];
}

size_t grouping_count(const struct topology *topology, enum grouping grouping)
{
	struct group_map map;

	group_map_init(&map, topology, grouping);
	const size_t count = map.groups.count;

	group_map_deinit(&map);
	return count;
}
