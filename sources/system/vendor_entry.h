/* One object of a vendor's JSON: an event, a metric, or both. */
#pragma once

#include "core/events/inventory.h"

#include <jansson.h>

/* The index is for messages. */
bool vendor_entry_add(struct catalog *catalog, json_t *entry, size_t index, struct error *error);
