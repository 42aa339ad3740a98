/* Everything that the catalog has a name for, as one list. */
#include "core/pmu/events/caches.h"
#include "core/pmu/events/fixed.h"
#include "core/pmu/events/inventory.h"
#include "core/pmu/metrics/metric.h"

static const char *const type_names[] = {
	[EVENT_HARDWARE] = "hardware",
	[EVENT_SOFTWARE] = "software",
	[EVENT_TRACEPOINT] = "tracepoint",
	[EVENT_CACHE] = "cache",
	[EVENT_RAW] = "raw",
	[EVENT_BREAKPOINT] = "breakpoint",
};

/* A name that is there already keeps its first entry. */
static void add(struct catalog *catalog, struct stringset *seen, struct catalog_entry entry)
{
	struct stringset *texts = &catalog->texts;
	autofree char *key = mem_printf("%d%s", entry.kind, entry.name);
	const size_t known = seen->texts.count;

	if (stringset_add(seen, key) < known)
		return;
	entry.name = stringset_intern(texts, entry.name);
	entry.family = stringset_intern(texts, entry.family);
	entry.description = stringset_intern(texts, entry.description);
	array_push(&catalog->entries, entry);
}

static struct catalog_entry event_entry(const char *name, const char *family,
					const char *description)
{
	return (struct catalog_entry){ CATALOG_EVENT, name, family, description, NULL };
}

static struct catalog_entry fixed_entry(const struct fixed_event *event, const char *family)
{
	return (struct catalog_entry){ CATALOG_EVENT, event->name, family, event->description,
				       event->alias };
}

static void add_fixed(struct catalog *catalog, struct stringset *seen)
{
	const struct fixed_event *event;
	uint64_t config;

	for (size_t i = 0; (event = fixed_event(EVENT_HARDWARE, i)); i++)
		add(catalog, seen, fixed_entry(event, type_names[EVENT_HARDWARE]));
	for (size_t i = 0; (event = fixed_event(EVENT_SOFTWARE, i)); i++)
		add(catalog, seen, fixed_entry(event, type_names[EVENT_SOFTWARE]));
	for (size_t i = 0; (event = fixed_tool(i)); i++)
		add(catalog, seen, fixed_entry(event, "tool"));
	for (size_t i = 0; cache_event_at(i, &config); i++) {
		autofree char *name = cache_event_name(config);

		add(catalog, seen, event_entry(name, type_names[EVENT_CACHE], NULL));
	}
}

static void add_metrics(struct catalog *catalog, struct stringset *seen, enum metric_origin origin)
{
	array_each(metric, &catalog->metrics.all)
		if (metric->origin == origin)
			add(catalog, seen,
			    (struct catalog_entry){ CATALOG_METRIC, metric->name, "metric",
						    metric->description, NULL });
}

/* The boxes of one family are summed, so they share an entry. */
static void add_pmu_events(struct catalog *catalog, struct stringset *seen)
{
	array_each(pmu, &catalog_pmus(catalog)->all) {
		autofree char *family = pmu_family(catalog_describe(catalog, pmu));

		array_each(alias, &pmu->aliases) {
			autofree char *name = mem_printf("%s/%s/", family, alias->name);

			add(catalog, seen, event_entry(name, family, alias->terms));
		}
	}
	array_each(event, &catalog->vendor_events.all)
		add(catalog, seen, event_entry(event->alias.name, "vendor", event->description));
}

static void add_tracepoints(struct catalog *catalog, struct stringset *seen)
{
	struct tracepoint_list found = {};
	struct error ignored;

	catalog->machine->find_tracepoints(catalog->machine, "*", "*", &found, &ignored);
	array_each(tracepoint, &found.all) {
		add(catalog, seen,
		    event_entry(tracepoint->name, type_names[EVENT_TRACEPOINT], NULL));
		free(tracepoint->name);
	}
	array_free(&found.all);
}

const struct catalog_entry *catalog_entries(struct catalog *catalog, size_t *count)
{
	if (!catalog->entries.count || catalog->entries_version != catalog->metrics.version) {
		struct stringset seen = {};

		catalog->entries.count = 0;
		catalog->entries_version = catalog->metrics.version;
		idmap_deinit(&catalog->verdicts);
		add_fixed(catalog, &seen);
		add_metrics(catalog, &seen, METRIC_USER);
		add_metrics(catalog, &seen, METRIC_BUILT_IN);
		add_pmu_events(catalog, &seen);
		add_metrics(catalog, &seen, METRIC_VENDOR);
		add_tracepoints(catalog, &seen);
		stringset_deinit(&seen);
	}
	*count = catalog->entries.count;
	return catalog->entries.items;
}

static const char *family_of(struct catalog *catalog, uint32_t type)
{
	if (type < COUNT_OF(type_names))
		return type_names[type];
	array_each(pmu, &catalog_pmus(catalog)->all)
		if (catalog_describe(catalog, pmu)->type == type) {
			autofree char *family = pmu_family(pmu);

			return stringset_intern(&catalog->texts, family);
		}
	return type_names[EVENT_RAW];
}

struct catalog_entry catalog_entry_of(struct catalog *catalog, const struct event *event)
{
	const struct vendor_event *vendor =
		vendor_events_find(&catalog->vendor_events, event->name, NULL);

	if (event->tool)
		return fixed_entry(fixed_tool(event->tool - TOOL_DURATION_TIME), "tool");
	if (vendor)
		return event_entry(event->name, "vendor", vendor->description);
	const struct event_code *code = &event->parts.items[0].code;
	const struct fixed_event *fixed = fixed_event(code->type, code->config);

	return event_entry(event->name, family_of(catalog, code->type),
			   fixed ? fixed->description : NULL);
}

/* A hybrid CPU has a definition for each kind of core. */
static bool metric_works_anywhere(struct catalog *catalog, const char *name)
{
	struct metric_choice choice = {};
	struct error ignored;
	bool works = false;

	metric_definitions_choose(&catalog->metrics, name, &choice);
	array_each(definition, &choice.all) {
		struct metric *metric = metric_create(catalog, NULL, *definition, &ignored);

		works = works || metric_works(metric, catalog);
		metric_destroy(metric);
	}
	array_free(&choice.all);
	return works;
}

bool catalog_entry_works(struct catalog *catalog, const struct catalog_entry *entry)
{
	const uint64_t key =
		(uint64_t)stringset_add(&catalog->texts, entry->name) << 1 | entry->kind;
	const struct idmap_entry *verdict = idmap_find(&catalog->verdicts, key);

	if (verdict)
		return verdict->number;
	const bool works = entry->kind == CATALOG_EVENT
				   ? catalog_count_sources(catalog, entry->name, true)
				   : metric_works_anywhere(catalog, entry->name);

	idmap_put(&catalog->verdicts, key)->number = works;
	return works;
}

const char *catalog_nearest(struct catalog *catalog, enum catalog_kind kind, const char *typed)
{
	struct suggestion suggestion = { .typed = typed };
	size_t count;

	if (catalog->trying)
		return NULL;
	/* Entries that have been handed out must stay, even if they lack the newest metric. */
	if (!catalog->entries.count)
		catalog_entries(catalog, &count);
	array_each(entry, &catalog->entries)
		if (entry->kind == kind) {
			suggestion_consider(&suggestion, entry->name);
			suggestion_consider(&suggestion, entry->alias);
		}
	return suggestion.best;
}
