#include "core/pmu/events/table.h"

#include "core/base/text.h"
#include "core/pmu/events/cache_level.h"
#include "core/pmu/events/generic.h"

void event_table_deinit(struct event_table *table)
{
	array_each(pmu, &table->pmus.all)
		pmu_deinit(pmu);
	array_free(&table->pmus.all);
	array_free(&table->listing);
	stringset_deinit(&table->texts);
	vendor_events_deinit(&table->vendor_events);
	table->host->destroy(table->host);
}

struct pmu_list *event_table_pmus(struct event_table *table)
{
	if (!table->pmus_listed)
		table->host->list_pmus(table->host, &table->pmus);
	table->pmus_listed = true;
	return &table->pmus;
}

const struct pmu *event_table_load_pmu(struct event_table *table, struct pmu *pmu)
{
	if (!pmu->loaded)
		table->host->load_pmu(table->host, pmu);
	pmu->loaded = true;
	return pmu;
}

struct pmu *event_table_find_pmu(struct event_table *table, const char *name)
{
	array_each(pmu, &event_table_pmus(table)->all)
		if (text_equal(pmu->name, name))
			return pmu;
	return NULL;
}

bool event_table_is_hybrid(struct event_table *table)
{
	size_t cores = 0;

	array_each(pmu, &event_table_pmus(table)->all)
		cores += pmu->kind == PMU_CORE;
	return cores > 1;
}

const struct pmu_alias *event_table_find_alias(struct event_table *table, struct pmu *pmu,
					       const char *name)
{
	const struct vendor_event *event = vendor_events_find(&table->vendor_events, name, pmu);

	return event ? &event->alias : pmu_find_alias(event_table_load_pmu(table, pmu), name);
}

static const char *const type_names[] = {
	[EVENT_HARDWARE] = "hardware",
	[EVENT_SOFTWARE] = "software",
	[EVENT_TRACEPOINT] = "tracepoint",
	[EVENT_CACHE] = "cache",
	[EVENT_RAW] = "raw",
	[EVENT_BREAKPOINT] = "breakpoint",
};

/* A name that is listed already keeps its first entry. The alias must be a constant. */
static void add_info(struct event_table *table, struct stringset *seen, struct event_info info)
{
	const size_t known = seen->texts.count;

	if (stringset_add(seen, info.name) < known)
		return;
	info.name = stringset_intern(&table->texts, info.name);
	info.family = stringset_intern(&table->texts, info.family);
	info.description = stringset_intern(&table->texts, info.description);
	array_push(&table->listing, info);
}

static const char *describe(struct event_table *table, const struct generic_event *event)
{
	if (event == generic_event(EVENT_HARDWARE, HARDWARE_CACHE_REFERENCES))
		return generic_cache_level(table)->accesses;
	if (event == generic_event(EVENT_HARDWARE, HARDWARE_CACHE_MISSES))
		return generic_cache_level(table)->misses;
	return event ? event->description : NULL;
}

static struct event_info generic_info(struct event_table *table, const struct generic_event *event,
				      const char *family)
{
	return (struct event_info){ event->name, family, describe(table, event), event->alias };
}

static const struct event_info kept_memory_info = {
	KEPT_MEMORY_EVENT, "software", "Bytes of new memory that stay, for finding leaks", NULL
};

static void list_generic(struct event_table *table, struct stringset *seen)
{
	const struct generic_event *event;
	char *name;

	for (enum event_type type = EVENT_HARDWARE; type <= EVENT_SOFTWARE; type++)
		for (uint64_t config = 0; (event = generic_event(type, config)); config++)
			add_info(table, seen, generic_info(table, event, type_names[type]));
	add_info(table, seen, kept_memory_info);
	for (enum event_tool tool = TOOL_DURATION_TIME; (event = tool_event(tool)); tool++)
		add_info(table, seen, generic_info(table, event, "tool"));
	for (size_t i = 0; (name = cache_event_name_at(i)); i++) {
		add_info(table, seen,
			 (struct event_info){ name, .family = type_names[EVENT_CACHE] });
		free(name);
	}
}

/* The uncore boxes of one family are summed, so they share an entry. */
static void list_pmu_events(struct event_table *table, struct stringset *seen)
{
	array_each(pmu, &event_table_pmus(table)->all) {
		autofree char *family = pmu_family(event_table_load_pmu(table, pmu));

		array_each(alias, &pmu->aliases) {
			autofree char *name = mem_printf("%s/%s/", family, alias->name);

			add_info(table, seen,
				 (struct event_info){ name, family, alias->terms, NULL });
		}
	}
	array_each(event, &table->vendor_events.all)
		add_info(table, seen,
			 (struct event_info){ event->alias.name, "vendor", event->description,
					      NULL });
}

static void list_tracepoints(struct event_table *table, struct stringset *seen)
{
	struct tracepoint_list found = {};
	struct error ignored;

	table->host->find_tracepoints(table->host, "*", "*", &found, &ignored);
	array_each(each, &found.all) {
		add_info(table, seen,
			 (struct event_info){ each->name, .family = type_names[EVENT_TRACEPOINT] });
		free(each->name);
	}
	array_free(&found.all);
}

void event_table_list(struct event_table *table)
{
	CLEANUP(stringset_deinit) struct stringset seen = {};

	table->listing.count = 0;
	list_generic(table, &seen);
	table->first_pmu_event = table->listing.count;
	list_pmu_events(table, &seen);
	table->first_tracepoint = table->listing.count;
	list_tracepoints(table, &seen);
}

const char *event_table_nearest(struct event_table *table, const char *typed)
{
	struct suggestion suggestion = { .typed = typed };

	if (table->quiet)
		return NULL;
	if (!table->listing.count)
		event_table_list(table);
	array_each(info, &table->listing) {
		suggestion_consider(&suggestion, info->name);
		suggestion_consider(&suggestion, info->alias);
	}
	return suggestion.best;
}

static const char *family_of(struct event_table *table, uint32_t type)
{
	if (type < COUNT_OF(type_names))
		return type_names[type];
	array_each(pmu, &event_table_pmus(table)->all)
		if (event_table_load_pmu(table, pmu)->type == type) {
			autofree char *family = pmu_family(pmu);

			return stringset_intern(&table->texts, family);
		}
	return type_names[EVENT_RAW];
}

struct event_info event_table_info(struct event_table *table, const struct event *event)
{
	const struct vendor_event *vendor =
		vendor_events_find(&table->vendor_events, event->name, NULL);

	if (event->tool)
		return generic_info(table, tool_event(event->tool), "tool");
	if (event->keeps_pages)
		return kept_memory_info;
	if (vendor)
		return (struct event_info){ event->name, "vendor", vendor->description, NULL };
	const struct event_code *code = &event->parts.items[0].code;
	const struct generic_event *generic = generic_event(code->type, code->config);

	return (struct event_info){ event->name, family_of(table, code->type),
				    describe(table, generic), NULL };
}
