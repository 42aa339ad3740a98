/* Whether the CPU has enough counters for a set of events. */
#pragma once

#include "core/pmu/events/inventory.h"

/* Whether it takes one of the CPU's own counters, which are few. */
bool catalog_needs_counter(struct catalog *catalog, const struct event *event);
/*
 * True if the events of both lists count at the same time, beside sampling and the watchdog. It is
 * for hardware and cache events by their generic names, which the second list must consist of.
 */
bool catalog_has_room(struct catalog *catalog, const struct event_list *chosen,
		      const struct event_list *more);
