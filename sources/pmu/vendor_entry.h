/* One object of a vendor's JSON: an event, a metric, or both. */
#pragma once

#include "core/pmu/events/inventory.h"

#include <jansson.h>

/* Files the entry in that object, for others to refer to as their ArchStdEvent. */
void vendor_entry_standardise(json_t *standards, json_t *entry);
/* The index, from 0, is for messages. The standards may be NULL. */
bool vendor_entry_add(struct catalog *catalog, const json_t *standards, json_t *entry, size_t index,
		      struct error *error);
