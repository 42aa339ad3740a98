/* The events and metrics that have names here. It belongs to the main thread. */
#pragma once

#include "core/events/event.h"

struct catalog;

/*
 * Adds the events of a list such as "cycles:u,{cs,msr/tsc/}". The error is one of usage: it
 * quotes the text and offers the nearest name.
 */
bool catalog_parse_events(struct catalog *catalog, const char *text, struct event_list *list,
			  struct error *error);

enum catalog_kind {
	CATALOG_EVENT,
	CATALOG_METRIC
};

struct catalog_entry {
	enum catalog_kind kind;
	const char *name;
	const char *family;	 /* "hardware", "software", "tracepoint", a PMU, "metric" */
	const char *description; /* or NULL */
};

/* Everything, common names first. The entries are the catalog's. */
const struct catalog_entry *catalog_entries(struct catalog *catalog, size_t *count);
/* Whether it opens on this machine with our rights. Tried once, then remembered. */
bool catalog_entry_works(struct catalog *catalog, const struct catalog_entry *entry);
void catalog_destroy(struct catalog *catalog);
