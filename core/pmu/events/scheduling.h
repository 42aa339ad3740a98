/* Whether events open on this machine, and whether they fit on the PMU together. */
#pragma once

#include "core/pmu/events/table.h"

/* The least access that any of the event's parts has, with our rights. */
enum event_access event_probe(struct event_table *table, const struct event *event);
/* How many PMUs count the named event. 0 if it is unknown, or if it must work and fails to open. */
size_t event_count_sources(struct event_table *table, const char *name, bool must_work);
/* Whether it takes one of the core PMU's hardware counters. */
bool event_needs_counter(struct event_table *table, const struct event *event);
/*
 * Whether both lists can count without multiplexing, beside the sampler and the NMI watchdog. The
 * second list must hold generic hardware and cache events, at least one, and nothing else.
 */
bool events_fit_pmu(struct event_table *table, const struct event_list *chosen,
		    const struct event_list *more);
/*
 * Intel's topdown-* events open only in a group that the slots event leads. This moves those that
 * are in no group into one, and adds slots if the list lacks it.
 */
void topdown_group(struct event_table *table, struct event_list *list);
