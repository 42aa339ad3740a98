#include "core/source.h"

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
