/* The recorded machine's topology, from the header. Each returns false for a damaged section. */
#pragma once

#include "core/base/cursor.h"
#include "core/topology/survey.h"

/* cpu_count is of the CPUs that are present, which comes earlier in the header. */
bool places_read_cpus(struct survey *survey, struct cursor in, uint32_t cpu_count);
bool places_read_nodes(struct survey *survey, struct cursor in);
bool places_read_caches(struct survey *survey, struct cursor in);
