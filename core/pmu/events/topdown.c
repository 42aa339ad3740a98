#include "core/pmu/events/topdown.h"

/* All have event 0, and differ in their umask. */
enum {
	SLOTS = 0x0400,
	FIRST_SHARE = 0x8000,
	SHARE_BITS = 0x0700,
};

static const struct pmu *find_pmu(struct catalog *catalog, const struct event_code *code)
{
	if (code->type < EVENT_RAW || (code->config & ~(uint64_t)SHARE_BITS) != FIRST_SHARE)
		return NULL;
	array_each(pmu, &catalog_pmus(catalog)->all)
		if (pmu->kind == PMU_CORE && catalog_describe(catalog, pmu)->type == code->type &&
		    pmu_find_alias(pmu, "slots"))
			return pmu;
	return NULL;
}

bool topdown_find_leader(struct catalog *catalog, const struct event_part *part,
			 struct event_part *leader)
{
	if (!find_pmu(catalog, &part->code))
		return false;
	*leader = *part;
	leader->code.config = SLOTS;
	return true;
}

/* The PMU on which the event needs a leader and has none, or NULL. */
static const struct pmu *find_need(struct catalog *catalog, const struct event *event)
{
	array_each(part, &event->parts)
		if (!event->group && find_pmu(catalog, &part->code))
			return find_pmu(catalog, &part->code);
	return NULL;
}

static struct event *find_slots(struct event_list *list, const struct pmu *pmu)
{
	array_each(event, &list->all)
		if (!event->group && event->parts.count == 1 &&
		    event->parts.items[0].code.type == pmu->type &&
		    event->parts.items[0].code.config == SLOTS)
			return event;
	return NULL;
}

static void move_to_end(struct event_list *list, size_t index, unsigned group)
{
	struct event event = list->all.items[index];

	event.group = group;
	array_remove(&list->all, index, 1);
	array_push(&list->all, event);
}

void topdown_group(struct catalog *catalog, struct event_list *list)
{
	const struct pmu *pmu = NULL;
	struct error ignored;

	array_each(event, &list->all)
		pmu = pmu ? pmu : find_need(catalog, event);
	if (!pmu)
		return;
	autofree char *name = mem_printf("%s/slots/", pmu->name);

	if (!find_slots(list, pmu))
		catalog_parse_events(catalog, name, list, &ignored);
	const struct event *slots = find_slots(list, pmu);
	const unsigned group = ++catalog->last_group;

	if (!slots)
		return;
	move_to_end(list, slots - list->all.items, group);
	for (size_t i = 0; i < list->all.count;)
		if (find_need(catalog, &list->all.items[i]))
			move_to_end(list, i, group);
		else
			i++;
}
