#include "core/base/text.h"
#include "core/pmu/events/inventory.h"
#include "core/pmu/events/topdown.h"

struct catalog *catalog_create(struct machine *machine)
{
	struct catalog *catalog = NEW(struct catalog);

	catalog->machine = machine;
	metric_definitions_init(&catalog->metrics);
	return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
	if (!catalog)
		return;
	array_each(pmu, &catalog->pmus.all)
		pmu_deinit(pmu);
	array_free(&catalog->pmus.all);
	array_free(&catalog->entries);
	stringset_deinit(&catalog->texts);
	idmap_deinit(&catalog->verdicts);
	vendor_events_deinit(&catalog->vendor_events);
	metric_definitions_deinit(&catalog->metrics);
	catalog->machine->destroy(catalog->machine);
	free(catalog);
}

struct pmu_list *catalog_pmus(struct catalog *catalog)
{
	if (!catalog->pmus_listed)
		catalog->machine->list_pmus(catalog->machine, &catalog->pmus);
	catalog->pmus_listed = true;
	return &catalog->pmus;
}

const struct pmu *catalog_describe(struct catalog *catalog, struct pmu *pmu)
{
	if (!pmu->described)
		catalog->machine->describe_pmu(catalog->machine, pmu);
	pmu->described = true;
	return pmu;
}

struct pmu *catalog_find_pmu(struct catalog *catalog, const char *name)
{
	array_each(pmu, &catalog_pmus(catalog)->all)
		if (text_equal(pmu->name, name))
			return pmu;
	return NULL;
}

bool catalog_is_hybrid(struct catalog *catalog)
{
	size_t cores = 0;

	array_each(pmu, &catalog_pmus(catalog)->all)
		cores += pmu->kind == PMU_CORE;
	return cores > 1;
}

const struct pmu_alias *catalog_find_alias(struct catalog *catalog, struct pmu *pmu,
					   const char *name)
{
	const struct vendor_event *event = vendor_events_find(&catalog->vendor_events, name, pmu);

	return event ? &event->alias : pmu_find_alias(catalog_describe(catalog, pmu), name);
}

static enum event_access part_access(struct catalog *catalog, const struct event_part *part,
				     const struct event_modifiers *modifiers)
{
	struct event_part leader;
	const struct probe group[] = { { &leader, modifiers }, { part, modifiers } };

	if (topdown_find_leader(catalog, part, &leader))
		return catalog->machine->probe(catalog->machine, group, 2);
	return catalog->machine->probe(catalog->machine, &group[1], 1);
}

enum event_access catalog_event_access(struct catalog *catalog, const struct event *event)
{
	enum event_access least = ACCESS_FULL;

	array_each(part, &event->parts) {
		const enum event_access access = part_access(catalog, part, &event->modifiers);

		if (access == ACCESS_NONE)
			return access;
		least = MIN(least, access);
	}
	return least;
}

bool catalog_event_works(struct catalog *catalog, const struct event *event)
{
	return catalog_event_access(catalog, event) != ACCESS_NONE;
}

size_t catalog_count_sources(struct catalog *catalog, const char *name, bool must_work)
{
	struct event_list list = {};
	struct error ignored;
	size_t count = 0;

	catalog->trying++;
	if (catalog_parse_events(catalog, name, &list, &ignored) && list.all.count == 1 &&
	    (!must_work || catalog_event_works(catalog, &list.all.items[0])))
		count = MAX(list.all.items[0].parts.count, 1);
	catalog->trying--;
	event_list_deinit(&list);
	return count;
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
	if (!candidate)
		return;
	const unsigned distance = text_distance(suggestion->typed, candidate);
	const bool near =
		distance <= (strlen(suggestion->typed) + 1) / 2 && distance < strlen(candidate);

	if (near && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}
