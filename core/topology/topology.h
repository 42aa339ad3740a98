/* Where each CPU sits in the machine. A topology does not change once it is shared. */
#pragma once

#include "core/base/array.h"
#include "core/topology/cpuset.h"

/* The ids that labels show. Together they tell any two cores apart. -1 is unknown. */
struct cpu_place {
	int node, socket, die, cluster, cache, core;
};

struct topology {
	struct cpuset cpus;		/* those whose place is known: online now or earlier */
	struct cpuset present;		/* also those never seen online */
	ARRAY(struct cpu_place) places; /* by CPU number */
	int cache_level;		/* of the last-level cache */
};

void topology_destroy(struct topology *topology);
