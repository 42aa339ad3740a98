/* Whether events open on this machine, and whether they fit on the PMU together. */
#pragma once

#include "core/pmu/events/table.h"

/* The least access that any of the event's parts has, with our rights. */
enum event_access event_probe(struct event_table *table, const struct event *event);
/* How many PMUs count the named event. 0 if it is unknown, or if it must work and fails to open. */
size_t event_count_sources(struct event_table *table, const char *name, bool must_work);
/*
 * Whether all can run at once, beside the NMI watchdog. An event that is in both lists takes two
 * counters. With none to sample, cycles are.
 */
bool events_fit_pmu(struct event_table *table, const struct event_list *sampled,
		    const struct event_list *counted);

/* Some of Intel's cores sample loads only in a group with a second event, which leads it. */
bool event_code_needs_aux(const struct event_code *code, const struct pmu *pmu);
struct event_part event_part_aux(const struct event_part *part);
/*
 * Intel's topdown-* events open only in a group that the slots event leads. This moves those that
 * are in no group into one, and adds slots if the list lacks it.
 */
void topdown_group(struct event_table *table, struct event_list *list);
