/*
 * Builds a topology from what sysfs or a recording says about CPUs. The ids there can be missing,
 * negative or repeated, so sibling lists decide what belongs together. Ids decide only where there
 * is no list, and are replaced where two groups would get one label.
 */
#pragma once

#include "core/topology/topology.h"

struct surveyed_cpu {
	struct cpu_place place;
	int first_sibling[PLACE_LEVEL_COUNT]; /* -1 without a list */
};

/* Zero it, set the two sets, then add whatever else is known, in any order. */
struct survey {
	struct cpuset online, present;
	ARRAY(struct surveyed_cpu) cpus;
};

/* A negative id is unknown. A CPU outside 0..CPU_LIMIT-1 is ignored. */
void survey_set_id(struct survey *survey, enum place_level level, int cpu, int id);
/* These CPUs are one socket, one core and so on. Its id is that of the lowest that has one. */
void survey_set_siblings(struct survey *survey, enum place_level level,
			 const struct cpuset *siblings);
/* These CPUs share a data or unified cache. Each CPU keeps its highest level. */
void survey_set_cache(struct survey *survey, int cache_level, int id,
		      const struct cpuset *siblings);
bool survey_has_siblings(const struct survey *survey, enum place_level level, int cpu);

/* Places the online CPUs, and releases the builder. */
struct topology *survey_finish(struct survey *survey);
void survey_deinit(struct survey *survey);
