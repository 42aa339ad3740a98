#include "core/model/source.h"

void capture_copy(struct capture *copy, const struct capture *capture)
{
	*copy = *capture;
	copy->sampled = copy->counted = (struct event_list){};
	event_list_merge(&copy->sampled, &capture->sampled);
	event_list_merge(&copy->counted, &capture->counted);
}

void capture_deinit(struct capture *capture)
{
	event_list_deinit(&capture->sampled);
	event_list_deinit(&capture->counted);
}

/*
 * At a frequency, the kernel guesses a period from the last burst, and the weights come out far
 * from the true count. Only the copies of whole stacks are too costly to take every time.
 */
static bool takes_every(const struct event *event, enum stack_mode stacks)
{
	return event_comes_in_bursts(event) &&
	       (stacks != STACKS_DWARF || event->parts.items[0].code.type != EVENT_SOFTWARE);
}

struct rate capture_rate(const struct capture *capture, const struct event *event)
{
	if (event->keeps_pages)
		return (struct rate){ .period = 1 };
	if (rate_is_set(event->rate))
		return event->rate;
	if (rate_is_set(capture->rate))
		return capture->rate;
	if (takes_every(event, capture->stacks))
		return (struct rate){ .period = 1 };
	return (struct rate){ .frequency = capture->default_frequency };
}
