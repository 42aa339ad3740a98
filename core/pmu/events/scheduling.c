#include "core/pmu/events/scheduling.h"

#include "core/pmu/events/generic.h"

#include <assert.h>

/* Intel's slots and topdown-* events all have event 0, and differ in their umask. */
enum {
	SLOTS = 0x0400,
	FIRST_TOPDOWN = 0x8000,
	TOPDOWN_BITS = 0x0700,
};

static const struct pmu *topdown_pmu(struct event_table *table, const struct event_code *code)
{
	if (code->type < EVENT_RAW || (code->config & ~(uint64_t)TOPDOWN_BITS) != FIRST_TOPDOWN)
		return NULL;
	array_each(pmu, &event_table_pmus(table)->all)
		if (pmu->kind == PMU_CORE && event_table_load_pmu(table, pmu)->type == code->type &&
		    pmu_find_alias(pmu, "slots"))
			return pmu;
	return NULL;
}

/* The PMU on which the event needs a leader and has none, or NULL. */
static const struct pmu *pmu_needing_leader(struct event_table *table, const struct event *event)
{
	array_each(part, &event->parts)
		if (!event->group && topdown_pmu(table, &part->code))
			return topdown_pmu(table, &part->code);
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

void topdown_group(struct event_table *table, struct event_list *list)
{
	const struct pmu *pmu = NULL;
	struct error ignored;

	array_each(event, &list->all)
		pmu = pmu ? pmu : pmu_needing_leader(table, event);
	if (!pmu)
		return;
	autofree char *name = mem_printf("%s/slots/", pmu->name);

	if (!find_slots(list, pmu))
		event_table_parse(table, name, list, &ignored);
	const struct event *slots = find_slots(list, pmu);
	const unsigned group = ++table->last_group;

	if (!slots)
		return;
	move_to_end(list, slots - list->all.items, group);
	for (size_t i = 0; i < list->all.count;)
		if (pmu_needing_leader(table, &list->all.items[i]))
			move_to_end(list, i, group);
		else
			i++;
}

static enum event_access part_access(struct event_table *table, const struct event_part *part,
				     const struct event_modifiers *modifiers)
{
	struct event_part leader = *part;
	const struct probe group[] = { { &leader, modifiers }, { part, modifiers } };

	leader.code.config = SLOTS;
	if (topdown_pmu(table, &part->code))
		return table->host->probe(table->host, group, 2);
	return table->host->probe(table->host, &group[1], 1);
}

enum event_access event_probe(struct event_table *table, const struct event *event)
{
	enum event_access least = ACCESS_FULL;

	array_each(part, &event->parts) {
		const enum event_access access = part_access(table, part, &event->modifiers);

		if (access == ACCESS_NONE)
			return access;
		least = MIN(least, access);
	}
	return least;
}

/* The sampler and the kernel's watchdog each take a counter for cycles. */
enum {
	RESERVED_COUNTERS = 2
};

bool event_needs_counter(struct event_table *table, const struct event *event)
{
	const uint32_t type = event->parts.count ? event->parts.items[0].code.type : EVENT_SOFTWARE;

	if (type <= EVENT_BREAKPOINT)
		return type == EVENT_HARDWARE || type == EVENT_CACHE || type == EVENT_RAW;
	array_each(pmu, &event_table_pmus(table)->all)
		if (pmu->kind == PMU_CORE && event_table_load_pmu(table, pmu)->type == type)
			return true;
	return false;
}

/* The kernel opens a group only if it fits. A generic event has a part for each core PMU. */
static bool fits_on_core(struct event_table *table, const struct event_list *events,
			 const struct event *example, size_t core)
{
	struct event_part cycles = example->parts.items[core];
	struct pmu_host *host = table->host;
	ARRAY(struct probe) group = {};

	cycles.code.type = EVENT_HARDWARE;
	cycles.code.config =
		cycles.code.config >> CONFIG_PMU_SHIFT << CONFIG_PMU_SHIFT | HARDWARE_CYCLES;
	for (int i = 0; i < RESERVED_COUNTERS; i++)
		array_push(&group, (struct probe){ &cycles, &example->modifiers });
	array_each(event, &events->all)
		if (event_needs_counter(table, event))
			array_push(&group,
				   (struct probe){ &event->parts.items[core], &event->modifiers });
	const bool fits = host->probe(host, group.items, group.count) != ACCESS_NONE;

	array_free(&group);
	return fits;
}

bool events_fit_pmu(struct event_table *table, const struct event_list *chosen,
		    const struct event_list *more)
{
	CLEANUP(event_list_deinit) struct event_list all = {};
	const struct event *example = more->all.items;

	assert(more->all.count);
	event_list_merge(&all, chosen);
	event_list_merge(&all, more);
	for (size_t core = 0; core < example->parts.count; core++)
		if (!fits_on_core(table, &all, example, core))
			return false;
	return true;
}

size_t event_count_sources(struct event_table *table, const char *name, bool must_work)
{
	struct event_list list = {};
	struct error ignored;
	size_t count = 0;

	table->quiet++;
	if (event_table_parse(table, name, &list, &ignored) && list.all.count == 1 &&
	    (!must_work || event_probe(table, &list.all.items[0]) != ACCESS_NONE))
		count = MAX(list.all.items[0].parts.count, 1);
	table->quiet--;
	event_list_deinit(&list);
	return count;
}
