#include "core/pmu/events/room.h"

#include "core/pmu/events/fixed.h"

/* The sampler and the kernel's watchdog each take a counter for cycles. */
enum {
	TAKEN_ELSEWHERE = 2
};

bool catalog_needs_counter(struct catalog *catalog, const struct event *event)
{
	const uint32_t type = event->parts.count ? event->parts.items[0].code.type : EVENT_SOFTWARE;

	if (type <= EVENT_BREAKPOINT)
		return type == EVENT_HARDWARE || type == EVENT_CACHE || type == EVENT_RAW;
	array_each(pmu, &catalog_pmus(catalog)->all)
		if (pmu->kind == PMU_CORE && catalog_describe(catalog, pmu)->type == type)
			return true;
	return false;
}

static struct event_part cycles_beside(const struct event_part *part)
{
	struct event_part cycles = *part;

	cycles.code.type = EVENT_HARDWARE;
	cycles.code.config =
		part->code.config >> CONFIG_PMU_SHIFT << CONFIG_PMU_SHIFT | HARDWARE_CYCLES;
	return cycles;
}

/* A group opens only if it fits. Generic events have one part for each kind of core, in order. */
static bool fits_on_core(struct catalog *catalog, const struct event_list *events,
			 const struct event *example, size_t core)
{
	const struct event_part cycles = cycles_beside(&example->parts.items[core]);
	struct machine *machine = catalog->machine;
	ARRAY(struct probe) members = {};

	for (int i = 0; i < TAKEN_ELSEWHERE; i++)
		array_push(&members, (struct probe){ &cycles, &example->modifiers });
	array_each(event, &events->all)
		if (catalog_needs_counter(catalog, event))
			array_push(&members,
				   (struct probe){ &event->parts.items[core], &event->modifiers });
	const bool fits = machine->probe(machine, members.items, members.count) != ACCESS_NONE;

	array_free(&members);
	return fits;
}

bool catalog_has_room(struct catalog *catalog, const struct event_list *chosen,
		      const struct event_list *more)
{
	CLEANUP(event_list_deinit) struct event_list all = {};
	const struct event *example = &more->all.items[0];

	event_list_merge(&all, chosen);
	event_list_merge(&all, more);
	for (size_t core = 0; core < example->parts.count; core++)
		if (!fits_on_core(catalog, &all, example, core))
			return false;
	return true;
}
