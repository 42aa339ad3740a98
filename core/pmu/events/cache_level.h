/* Which cache the generic cache-references and cache-misses count. Each driver has its own idea. */
#pragma once

#include "core/pmu/events/table.h"

struct cache_level {
	const char *label;	       /* "L2"; NULL if it is unknown */
	const char *accesses, *misses; /* descriptions of the two events */
};

const struct cache_level *generic_cache_level(struct event_table *table);
