/* The events that have names on this machine, and its PMUs. It belongs to the main thread. */
#pragma once

#include "core/base/stringset.h"
#include "core/pmu/events/host.h"

struct event_info {
	const char *name;
	const char *family;	 /* "hardware", "software", "tracepoint", a PMU */
	const char *description; /* or NULL */
	const char *alias;	 /* another spelling, or NULL */
};

/* Set the host and is_metric, and zero the rest. */
struct event_table {
	struct pmu_host *host; /* owned */
	/* Asked about an unknown name, so that the error can point to -M. */
	bool (*is_metric)(struct event_table *table, const char *name);
	struct vendor_events vendor_events;
	unsigned last_group;
	unsigned quiet; /* while not 0, errors are discarded, so no suggestions are computed */

	bool pmus_listed;
	struct pmu_list pmus;

	ARRAY(struct event_info) listing; /* generic events, those of PMUs, then tracepoints */
	size_t first_pmu_event, first_tracepoint;
	struct stringset texts; /* the listing's */
};

void event_table_deinit(struct event_table *table);

/*
 * Adds the events of a list such as "cycles:u,{cs,msr/tsc/}", or none of them. The error quotes
 * the text. An unknown name is a usage error, with a suggestion.
 */
bool event_table_parse(struct event_table *table, const char *text, struct event_list *list,
		       struct error *error);

/* The PMUs never move. Their types, fields and aliases are read by event_table_load_pmu. */
struct pmu_list *event_table_pmus(struct event_table *table);
const struct pmu *event_table_load_pmu(struct event_table *table, struct pmu *pmu);
/* The PMU of exactly that name, or NULL. */
struct pmu *event_table_find_pmu(struct event_table *table, const char *name);
/* Whether the CPU has cores of several kinds, each with a PMU of its own. */
bool event_table_is_hybrid(struct event_table *table);
/* A vendor's event or else sysfs's, or NULL. */
const struct pmu_alias *event_table_find_alias(struct event_table *table, struct pmu *pmu,
					       const char *name);

/* Fills the listing afresh, which reads all of tracefs. */
void event_table_list(struct event_table *table);
/* The listed name that is closest to a mistyped one, or NULL. */
const char *event_table_nearest(struct event_table *table, const char *typed);
/* For a parsed event in any spelling. The result borrows the event's name. */
struct event_info event_table_info(struct event_table *table, const struct event *event);
