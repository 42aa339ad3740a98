/* Events and metrics from the entries of the JSON that vendors publish for perf. */
#pragma once

#include "core/pmu/catalog.h"

#include <jansson.h>

/* Stores an entry under its name, for other entries to refer to as their ArchStdEvent. */
void vendor_add_standard(json_t *standards, json_t *entry);
/* An entry is an event, a metric, or both. The index is for messages. Standards may be NULL. */
bool vendor_add_entry(struct catalog *catalog, const json_t *standards, json_t *entry, size_t index,
		      struct error *error);
