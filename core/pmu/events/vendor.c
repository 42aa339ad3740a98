#include "core/pmu/events/vendor.h"

#include "core/base/text.h"

static void vendor_event_deinit(struct vendor_event *event)
{
	pmu_alias_deinit(&event->alias);
	free(event->pmu);
	free(event->description);
}

void vendor_events_add(struct vendor_events *events, struct vendor_event event)
{
	const uint64_t hash = event_name_hash(event.alias.name);
	struct hash_probe probe = hash_probe(&events->by_name, hash);

	for (uint32_t position; hash_next(&probe, &position);) {
		struct vendor_event *old = &events->all.items[position];

		if (strcasecmp(old->alias.name, event.alias.name) == 0 &&
		    text_equal(old->pmu, event.pmu)) {
			vendor_event_deinit(old);
			*old = event;
			return;
		}
	}
	hash_insert(&events->by_name, hash, events->all.count);
	array_push(&events->all, event);
}

static bool belongs_to(const struct vendor_event *event, const struct pmu *pmu)
{
	return event->pmu ? pmu_matches(pmu, event->pmu) : pmu->kind == PMU_CORE;
}

const struct vendor_event *vendor_events_find(const struct vendor_events *events, const char *name,
					      const struct pmu *pmu)
{
	struct hash_probe probe = hash_probe(&events->by_name, event_name_hash(name));
	const struct vendor_event *first = NULL;

	for (uint32_t position; hash_next(&probe, &position);) {
		const struct vendor_event *event = &events->all.items[position];

		if (strcasecmp(event->alias.name, name) == 0 && (!pmu || belongs_to(event, pmu)) &&
		    (!first || event < first))
			first = event;
	}
	return first;
}

void vendor_events_deinit(struct vendor_events *events)
{
	array_each(event, &events->all)
		vendor_event_deinit(event);
	array_free(&events->all);
	hash_index_deinit(&events->by_name);
}
