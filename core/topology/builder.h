/*
 * Builds a topology from what sysfs or a recording says about CPUs. The ids there can be missing,
 * negative or repeated, so sibling lists decide what belongs together. Ids decide only where there
 * is no list, and are replaced where two groups would get one label.
 */
#pragma once

#include "core/topology/topology.h"

struct builder_cpu {
	struct cpu_place place;
	int first_sibling[PLACE_LEVEL_COUNT]; /* -1 without a list */
};

/* Zero it, set the two sets, then add whatever else is known, in any order. */
struct topology_builder {
	struct cpuset online, present;
	ARRAY(struct builder_cpu) cpus;
};

/* A negative id is unknown. A CPU outside 0..CPU_LIMIT-1 is ignored. */
void topology_builder_set_id(struct topology_builder *builder, enum place_level level, int cpu,
			     int id);
/* These CPUs are one socket, one core and so on. Its id is that of the lowest that has one. */
void topology_builder_set_siblings(struct topology_builder *builder, enum place_level level,
				   const struct cpuset *siblings);
/* These CPUs share a data or unified cache. Each CPU keeps its highest level. */
void topology_builder_set_cache(struct topology_builder *builder, int cache_level, int id,
				const struct cpuset *siblings);
bool topology_builder_has_siblings(const struct topology_builder *builder, enum place_level level,
				   int cpu);

/* Places the online CPUs, and releases the builder. */
struct topology *topology_builder_finish(struct topology_builder *builder);
void topology_builder_deinit(struct topology_builder *builder);
