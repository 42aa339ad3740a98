/* Events from vendors' files, which describe them by terms for PMUs that may not be here. */
#pragma once

#include "core/base/hash.h"
#include "core/pmu/events/pmu.h"

struct vendor_event {
	struct pmu_alias alias;
	char *pmu;	   /* a name or family; NULL for the CPU's own */
	char *description; /* or NULL */
};

/* A zeroed table is empty. */
struct vendor_events {
	ARRAY(struct vendor_event) all;
	struct hash_index by_name;
};

/* Takes over the event's strings. It replaces an earlier one of that name and PMU. */
void vendor_events_add(struct vendor_events *events, struct vendor_event event);
/* Ignores case. With no PMU, the first of that name on any. */
const struct vendor_event *vendor_events_find(const struct vendor_events *events, const char *name,
					      const struct pmu *pmu);
void vendor_events_deinit(struct vendor_events *events);
