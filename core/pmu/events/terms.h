/* The terms between an event's slashes: cpu/event=0x3c,cmask=1,name=busy/. */
#pragma once

#include "core/pmu/events/inventory.h"

/*
 * Applies them to the event and its last part. The PMU is NULL for the events that need none.
 * A term may name one of the PMU's events; the others then change it, in whatever order they come.
 */
bool terms_apply(struct catalog *catalog, struct pmu *pmu, const char *terms, struct event *event,
		 struct error *error);
/* Whether any of the terms names an event that this PMU lacks. */
bool terms_name_missing_event(struct catalog *catalog, struct pmu *pmu, const char *terms);
/* Makes a hardware, cache or raw code into this core PMU's. */
void terms_aim_at_core(struct catalog *catalog, struct pmu *pmu, struct event_code *code);
