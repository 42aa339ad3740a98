#include "core/events/room.h"

#include "core/events/fixed.h"

/* The sampler and the kernel's watchdog each take a counter for cycles. */
enum {
	TAKEN_ELSEWHERE = 2
};

static bool needs_a_counter(const struct event *event)
{
	const uint32_t type = event->parts.count ? event->parts.items[0].code.type : EVENT_SOFTWARE;

	return type == EVENT_HARDWARE || type == EVENT_CACHE;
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
static bool fits_on_core(struct machine *machine, const struct event_list *events,
			 const struct event *example, size_t core)
{
	const struct event_part cycles = cycles_beside(&example->parts.items[core]);
	ARRAY(struct probe) members = {};

	for (int i = 0; i < TAKEN_ELSEWHERE; i++)
		array_push(&members, (struct probe){ &cycles, &example->modifiers });
	array_each(event, &events->all)
		if (needs_a_counter(event))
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
		if (!fits_on_core(catalog->machine, &all, example, core))
			return false;
	return true;
}
