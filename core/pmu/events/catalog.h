/* The events and metrics that have names here. It belongs to the main thread. */
#pragma once

#include "core/pmu/events/event.h"

struct catalog;
struct machine;

/* Takes over the machine. */
struct catalog *catalog_create(struct machine *machine);
void catalog_destroy(struct catalog *catalog);

/*
 * Adds the events of a list such as "cycles:u,{cs,msr/tsc/}", or none of them. The error quotes
 * the text; for a wrong name it is one of usage, and offers the nearest.
 */
bool catalog_parse_events(struct catalog *catalog, const char *text, struct event_list *list,
			  struct error *error);
/* Whether it opens on this machine with our rights. */
bool catalog_event_works(struct catalog *catalog, const struct event *event);

enum catalog_kind {
	CATALOG_EVENT,
	CATALOG_METRIC
};

struct catalog_entry {
	enum catalog_kind kind;
	const char *name;
	const char *family;	 /* "hardware", "software", "tracepoint", a PMU, "metric" */
	const char *description; /* or NULL */
	const char *alias;	 /* another spelling, or NULL */
};

/*
 * Everything, common names first. The strings last as long as the catalog, and the entries until
 * the first call after a metric has been defined.
 */
const struct catalog_entry *catalog_entries(struct catalog *catalog, size_t *count);
/* What there is to say of an event in any spelling. It borrows the event's name. */
struct catalog_entry catalog_entry_of(struct catalog *catalog, const struct event *event);
/* Whether it opens on this machine with our rights. Tried once, then remembered. */
bool catalog_entry_works(struct catalog *catalog, const struct catalog_entry *entry);
