/* Where each CPU sits in the machine. A topology does not change once it is shared. */
#pragma once

#include "core/base/array.h"
#include "core/topology/cpuset.h"

/* A level comes after those that it lies within. */
enum place_level {
	PLACE_NODE,
	PLACE_SOCKET,
	PLACE_DIE,
	PLACE_CLUSTER,
	PLACE_CACHE,
	PLACE_CORE,
	PLACE_LEVEL_COUNT
};

/*
 * The ids that labels show; -1 is unknown. A die's is unique in its socket, a cluster's and a
 * core's in their die, and the others in the machine.
 */
struct cpu_place {
	union {
		struct {
			int node, socket, die, cluster, cache, core;
		};
		int ids[PLACE_LEVEL_COUNT];
	};
	int cache_level; /* of its last-level cache; 0 if unknown */
};

_Static_assert(offsetof(struct cpu_place, core) == offsetof(struct cpu_place, ids[PLACE_CORE]),
	       "the named ids follow enum place_level");

struct topology {
	struct cpuset cpus;		/* those whose place is known: online now or earlier */
	struct cpuset present;		/* also those never seen online */
	ARRAY(struct cpu_place) places; /* by CPU number */
};

/* Orders two places by the part of the machine in which that level's ids are unique. */
int place_compare_parents(const struct cpu_place *a, const struct cpu_place *b,
			  enum place_level level);

/* A new topology with the CPUs of both. Those of the known one keep their ids. */
struct topology *topology_extend(const struct topology *known, const struct topology *fresh);
void topology_destroy(struct topology *topology);
