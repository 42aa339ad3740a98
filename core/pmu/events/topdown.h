/*
 * Intel's topdown-* events are shares of the slots counter, and open only in a group that it leads.
 */
#pragma once

#include "core/pmu/events/inventory.h"

/* Whether the part is such an event. If so, the leader is the part that it needs. */
bool topdown_find_leader(struct catalog *catalog, const struct event_part *part,
			 struct event_part *leader);
/* Moves those that are in no group into one, and adds slots if the list lacks it. */
void topdown_group(struct catalog *catalog, struct event_list *list);
