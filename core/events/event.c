#include "core/events/event.h"

#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/events/fixed.h"

#include <ctype.h>

void event_deinit(struct event *event)
{
	free(event->name);
	free(event->unit);
	array_free(&event->parts);
}

uint64_t event_name_hash(const char *name)
{
	uint64_t hash = 0;

	while (*name)
		hash = hash_mix(hash, tolower((uint8_t)*name++));
	return hash;
}

static struct event copy_of(const struct event *event)
{
	struct event copy = *event;

	copy.name = mem_strdup(event->name);
	copy.unit = mem_strdup(event->unit);
	copy.parts.items =
		mem_copy(event->parts.items, event->parts.count * sizeof(*event->parts.items));
	copy.parts.capacity = event->parts.count;
	return copy;
}

void event_list_merge(struct event_list *list, const struct event_list *more)
{
	array_each(event, &more->all)
		if (!event_list_find(list, event->name))
			array_push(&list->all, copy_of(event));
}

const struct event *event_list_find(const struct event_list *list, const char *name)
{
	array_each(event, &list->all)
		if (text_equal(event->name, name))
			return event;
	return NULL;
}

void event_list_deinit(struct event_list *list)
{
	array_each(event, &list->all)
		event_deinit(event);
	array_free(&list->all);
}

bool event_code_is_clock(const struct event_code *code)
{
	return code->type == EVENT_SOFTWARE &&
	       (code->config == SOFTWARE_CPU_CLOCK || code->config == SOFTWARE_TASK_CLOCK);
}

bool event_code_is_cycles(const struct event_code *code)
{
	return code->type == EVENT_HARDWARE && (uint32_t)code->config == HARDWARE_CYCLES;
}

static bool is_fault(uint64_t config)
{
	return config == SOFTWARE_PAGE_FAULTS ||
	       (config >= SOFTWARE_MINOR_FAULTS && config <= SOFTWARE_EMULATION_FAULTS);
}

bool event_has_data_address(const struct event *event)
{
	if (!event->parts.count)
		return false;
	const struct event_code *code = &event->parts.items[0].code;

	switch (code->type) {
	case EVENT_SOFTWARE:
		return is_fault(code->config);
	case EVENT_TRACEPOINT:
		return false;
	case EVENT_BREAKPOINT:
		return true;
	default:
		/* AMD's op sampling is exact without being asked. */
		return event->modifiers.precise || event->modifiers.most_precise ||
		       text_after(event->name, "ibs_op/");
	}
}
