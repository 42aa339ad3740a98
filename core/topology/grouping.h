/* The ways to group CPUs into the rows of the counter pane. */
#pragma once

#include "core/topology/topology.h"

enum grouping {
	GROUP_GLOBAL,
	GROUP_NODE,
	GROUP_SOCKET,
	GROUP_DIE,
	GROUP_CLUSTER,
	GROUP_CACHE,
	GROUP_CORE,
	GROUP_CPU,
	GROUP_THREAD,
	GROUPING_COUNT
};

/* Each part is -1 where it is unset. */
struct group_id {
	int thread, node, socket, die, cluster, cache, core, cpu;
};

#define GROUP_ID_UNSET ((struct group_id){ -1, -1, -1, -1, -1, -1, -1, -1 })

struct group {
	struct group_id id;
	char label[48]; /* perf's: all, N0, S0-D0-C1, CPU3 */
	struct cpuset cpus;
};

/* Sorted by id, with no duplicates. By thread it is empty: threads come from the counts. */
struct group_map {
	ARRAY(struct group) groups;
	ARRAY(int) of_cpu;
};

/* "socket", as in "by socket". */
const char *grouping_name(enum grouping grouping);
/* By socket where there are several, else by core. */
enum grouping grouping_default(const struct topology *topology);
/* How many groups there are. */
size_t grouping_count(const struct topology *topology, enum grouping grouping);

void group_map_init(struct group_map *map, const struct topology *topology, enum grouping grouping);
void group_map_deinit(struct group_map *map);
/* NULL for a CPU that is in no group. */
const struct group *group_map_find(const struct group_map *map, int cpu);
