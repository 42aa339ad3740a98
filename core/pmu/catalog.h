/* The events and metrics that have names here. It belongs to the main thread. */
#pragma once

#include "core/base/idmap.h"
#include "core/pmu/metrics/table.h"

enum catalog_kind {
	CATALOG_EVENT,
	CATALOG_METRIC
};

struct catalog_entry {
	enum catalog_kind kind;
	const char *name, *family, *description, *alias; /* as in event_info; or family "metric" */
};

struct catalog {
	struct event_table events;
	struct metric_table metrics;
	struct stringset texts; /* of the selection's columns, and of the names that were probed */
	ARRAY(struct catalog_entry) entries;
	unsigned entries_version; /* of the metrics, when the entries were made */
	struct idmap probed;	  /* from an entry's kind and name to whether it works */
};

/* Takes over the host, and asks it what the built-in metrics can count. */
struct catalog *catalog_create(struct pmu_host *host);
void catalog_destroy(struct catalog *catalog);

static inline bool catalog_parse_events(struct catalog *catalog, const char *text,
					struct event_list *list, struct error *error)
{
	return event_table_parse(&catalog->events, text, list, error);
}

/*
 * Everything, common names first. The strings last as long as the catalog, and the entries until
 * the first call after a metric has been defined.
 */
const struct catalog_entry *catalog_entries(struct catalog *catalog, size_t *count);
/* Whether it opens on this machine with our rights. Probed once, then cached. */
bool catalog_entry_works(struct catalog *catalog, const struct catalog_entry *entry);
