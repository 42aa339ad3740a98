#include "core/pmu/catalog.h"

#include "core/pmu/events/scheduling.h"
#include "core/pmu/metrics/built_in.h"
#include "core/pmu/metrics/metric.h"

static bool is_metric(struct event_table *events, const char *name)
{
	return metric_table_find(&CONTAINER_OF(events, struct catalog, events)->metrics, name,
				 &(struct metric_definition){ .origin = METRIC_USER });
}

struct catalog *catalog_create(struct pmu_host *host)
{
	struct catalog *catalog = NEW(struct catalog);

	catalog->events = (struct event_table){ .host = host, .is_metric = is_metric };
	catalog->metrics = (struct metric_table){ .events = &catalog->events };
	built_in_metrics_add(&catalog->metrics);
	return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
	if (!catalog)
		return;
	array_free(&catalog->entries);
	stringset_deinit(&catalog->texts);
	idmap_deinit(&catalog->probed);
	metric_table_deinit(&catalog->metrics);
	event_table_deinit(&catalog->events);
	free(catalog);
}

static void add_events(struct catalog *catalog, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++) {
		const struct event_info *info = &catalog->events.listing.items[i];

		array_push(&catalog->entries,
			   (struct catalog_entry){ CATALOG_EVENT, info->name, info->family,
						   info->description, info->alias });
	}
}

/* A name that is listed already keeps its first entry. */
static void add_metrics(struct catalog *catalog, struct stringset *seen, enum metric_origin origin)
{
	array_each(metric, &catalog->metrics.all) {
		const size_t known = seen->texts.count;

		if (metric->origin == origin && stringset_add(seen, metric->name) == known)
			array_push(&catalog->entries,
				   (struct catalog_entry){ CATALOG_METRIC, metric->name, "metric",
							   metric->description, NULL });
	}
}

const struct catalog_entry *catalog_entries(struct catalog *catalog, size_t *count)
{
	if (!catalog->entries.count || catalog->entries_version != catalog->metrics.version) {
		CLEANUP(stringset_deinit) struct stringset seen = {};
		struct event_table *events = &catalog->events;

		catalog->entries.count = 0;
		catalog->entries_version = catalog->metrics.version;
		idmap_deinit(&catalog->probed);
		event_table_list(events);
		add_events(catalog, 0, events->first_pmu_event);
		add_metrics(catalog, &seen, METRIC_USER);
		add_metrics(catalog, &seen, METRIC_BUILT_IN);
		add_events(catalog, events->first_pmu_event, events->first_tracepoint);
		add_metrics(catalog, &seen, METRIC_VENDOR);
		add_events(catalog, events->first_tracepoint, events->listing.count);
	}
	*count = catalog->entries.count;
	return catalog->entries.items;
}

/* A hybrid CPU has a definition for each kind of core. */
static bool metric_works_anywhere(struct catalog *catalog, const char *name)
{
	struct metric_choice choice = {};
	struct error ignored;
	bool works = false;

	metric_table_choose(&catalog->metrics, name, &choice);
	array_each(definition, &choice.all) {
		struct metric *metric =
			metric_create(&catalog->metrics, NULL, *definition, &ignored);

		works = works || metric_works(metric);
		metric_destroy(metric);
	}
	array_free(&choice.all);
	return works;
}

bool catalog_entry_works(struct catalog *catalog, const struct catalog_entry *entry)
{
	const uint64_t key =
		(uint64_t)stringset_add(&catalog->texts, entry->name) << 1 | entry->kind;
	const struct idmap_entry *cached = idmap_find(&catalog->probed, key);

	if (cached)
		return cached->number;
	const bool works = entry->kind == CATALOG_EVENT
				   ? event_count_sources(&catalog->events, entry->name, true)
				   : metric_works_anywhere(catalog, entry->name);

	idmap_put(&catalog->probed, key)->number = works;
	return works;
}
