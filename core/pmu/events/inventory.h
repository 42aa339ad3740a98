/* The inside of the catalog, for the code that turns names into events and metrics. */
#pragma once

#include "core/base/idmap.h"
#include "core/base/stringset.h"
#include "core/pmu/events/catalog.h"
#include "core/pmu/events/machine.h"
#include "core/pmu/events/vendor.h"
#include "core/pmu/metrics/definitions.h"

struct catalog {
	struct machine *machine;
	struct vendor_events vendor_events;
	struct metric_definitions metrics;
	struct stringset texts; /* of entries and figures */
	unsigned last_group;
	unsigned trying; /* while not 0, errors go unread, so no time is spent on suggestions */

	bool pmus_listed;
	struct pmu_list pmus;

	ARRAY(struct catalog_entry) entries;
	unsigned entries_version; /* of the metrics, when the entries were made */
	struct idmap verdicts;	  /* from an entry's kind and name to whether it works */
};

/* They never move, and are not described until catalog_describe. */
struct pmu_list *catalog_pmus(struct catalog *catalog);
const struct pmu *catalog_describe(struct catalog *catalog, struct pmu *pmu);
/* The PMU of exactly that name, or NULL. */
struct pmu *catalog_find_pmu(struct catalog *catalog, const char *name);
/* Whether the CPU has cores of several kinds, each with a PMU of its own. */
bool catalog_is_hybrid(struct catalog *catalog);
/* A vendor's event or else sysfs's, or NULL. */
const struct pmu_alias *catalog_find_alias(struct catalog *catalog, struct pmu *pmu,
					   const char *name);

/*
 * The number of PMUs that count the event; 0 if there is no such event, or it must work but fails.
 */
size_t catalog_count_sources(struct catalog *catalog, const char *name, bool must_work);
/* The least access that any of the event's parts has. */
enum event_access catalog_event_access(struct catalog *catalog, const struct event *event);

/* Keeps the candidate that is nearest to a mistyped name, if any is near. */
struct suggestion {
	const char *typed;
	const char *best; /* borrowed */
	unsigned distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
/* The nearest name of that kind, or NULL. */
const char *catalog_nearest(struct catalog *catalog, enum catalog_kind kind, const char *typed);
