/* Counts summed for each group of a grouping. */
#pragma once

#include "core/pmu/counts/count.h"
#include "core/pmu/counts/counts.h"
#include "core/topology/grouping.h"

/*
 * Beside the events that were asked for there are always perf's duration_time, user_time and
 * system_time, and these. All are in nanoseconds.
 */
#define EVENT_BUSY_TIME "busy_time"	    /* CPU time that the target used */
#define EVENT_CAPACITY_TIME "capacity_time" /* CPU time available: one CPU's, for a thread */
#define EVENT_IOWAIT_TIME "iowait_time"	    /* this and the next two are not counted for a target */
#define EVENT_STEAL_TIME "steal_time"
#define EVENT_INTERRUPT_TIME "interrupt_time"

struct aggregate_event {
	const char *name, *unit; /* owned by the sum; the unit may be NULL */
	bool time;		 /* one of those */
};

struct aggregate_row {
	struct group group;	  /* by thread, the label is comm-tid, or "others" with tid -1 */
	int pid;		  /* by thread, else -1 */
	struct reading *readings; /* one for each event */
	bool whole_cpus; /* not a target or a thread: all that ran, and the idle loop too */
};

struct aggregate_request {
	const struct topology *topology;
	enum grouping grouping;
	const struct cpuset *cpus; /* NULL for all; groups with none of them are left out */
	int pid, tid;		   /* by thread, only these; -1 for any */
	const char *cgroup;	   /* by thread, only this one; NULL for any */
};

struct aggregate {
	ARRAY(struct aggregate_event) events;
	ARRAY(struct aggregate_row) rows;
	struct counts *sum; /* holds the names */
};

/* NULL parts are skipped, and with none the rows have no readings. */
void aggregate_init(struct aggregate *aggregate, const struct counts *const *parts, size_t count,
		    const struct aggregate_request *request);
void aggregate_deinit(struct aggregate *aggregate);
/* Not counted if there is no such event. */
struct reading aggregate_reading(const struct aggregate *aggregate, const struct aggregate_row *row,
				 const char *event);
