/* From the pieces of one event's name to its parts on this machine's PMUs. */
#pragma once

#include "core/pmu/events/inventory.h"

/* Whether "word" alone names an event, here or in a vendor's file. */
bool resolve_is_event(struct catalog *catalog, const char *word);
/*
 * Fills in an event from "word/terms/", where the word is a PMU or an event, or with NULL terms
 * from "word". The event is the caller's to release, also after a failure.
 */
bool resolve_event(struct catalog *catalog, const char *word, const char *terms,
		   struct event *event, struct error *error);
