/* Generic cache events, such as L1-dcache-load-misses: a cache, an operation and a result. */
#pragma once

#include "core/base/common.h"

/* Reads any spelling, whether or not that cache has that operation. */
bool cache_event_parse(const char *name, uint64_t *config);
bool cache_event_exists(uint64_t config);
/* The config must exist. To be freed. */
char *cache_event_name(uint64_t config);
/* Counts through those that exist: false after the last. */
bool cache_event_at(size_t index, uint64_t *config);
