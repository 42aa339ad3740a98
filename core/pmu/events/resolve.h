/* Resolves the pieces of an event's name to codes on this machine's PMUs. */
#pragma once

#include "core/pmu/events/table.h"

/* Whether "word" alone names an event, here or in a vendor's file. */
bool resolve_is_event(struct event_table *table, const char *word);
/*
 * Fills in an event from "word/terms/", where the word is a PMU or an event, or with NULL terms
 * from "word". The event is the caller's to release, also after a failure.
 */
bool resolve_event(struct event_table *table, const char *word, const char *terms,
		   struct event *event, struct error *error);
/*
 * Applies terms such as "event=0x3c,cmask=1,name=busy" to the event and its last part. The PMU is
 * NULL for events that need none. One term may name an alias, which the others override.
 */
bool terms_apply(struct event_table *table, struct pmu *pmu, const char *terms, struct event *event,
		 struct error *error);
