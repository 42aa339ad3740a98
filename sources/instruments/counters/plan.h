/* Which kernel counters a list of events takes, and which of them are read together. */
#pragma once

#include "core/base/notices.h"
#include "core/pmu/counts/layout.h"
#include "sources/perf/attr.h"
#include "sources/perf/target.h"

/* Events that need no PMU counter are never multiplexed, so one kernel group holds them all. */
enum {
	SOFTWARE_GROUP = 0
};

/* One counter, to be opened on each CPU or task. */
struct counter_spec {
	const struct event *event; /* NULL for the clock that measures a target's busy time */
	const struct event_part *part;
	size_t column;
	size_t kernel_group; /* specs are sorted by this */
	bool ungrouped;	     /* its group was weak and did not fit */
	bool only_by_thread; /* so that a thread does not take two hardware counters for it */
	struct perf_event_attr attr;
	bool opened;	 /* anywhere */
	int failure;	 /* the latest errno that was not just a task or a CPU going away */
	bool group_full; /* it failed only as a member of its group */
};

struct plan {
	/* A notice about an event has its name as the topic, and is withdrawn with the plan. */
	struct notices *notices;
	struct event_list events;
	ARRAY(struct counter_spec) specs; /* the clock, if there is one, is the first */
	size_t column_count;
};

void plan_init(struct plan *plan, const struct event_list *events, const struct target *target,
	       struct notices *notices);
/* Whether an event opens for a task only when it is given a CPU, as on Arm before Linux 6.6. */
bool plan_needs_cpus(const struct plan *plan);
void plan_deinit(struct plan *plan);
struct counts *plan_create_counts(const struct plan *plan, uint64_t duration, bool by_thread);
/*
 * After opening on these CPUs: false if the kernel has, and refuses, an event that is not optional.
 */
bool plan_check(const struct plan *plan, const struct target *target, const struct cpuset *cpus,
		struct error *error);
/* Says which event got no time on the PMU in these counts. */
void plan_report_starved(const struct plan *plan, const struct counts *counts);
