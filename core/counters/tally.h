/* Counts summed for each group of a grouping. */
#pragma once

#include "core/counters/count.h"
#include "core/counters/counts.h"
#include "core/topology/grouping.h"

/*
 * Beside the events that were asked for there are always perf's duration_time, user_time and
 * system_time, and these two. All five are in nanoseconds.
 */
#define EVENT_BUSY_TIME "busy_time"	    /* CPU time that the target used */
#define EVENT_CAPACITY_TIME "capacity_time" /* CPU time that there was: one CPU's, for a thread */

struct tally_event {
	const char *name, *unit; /* the counts' own; the unit may be NULL */
	bool time;		 /* one of the five */
};

struct tally_row {
	struct group group;	  /* by thread, the label is comm-tid, or "others" with tid -1 */
	int pid;		  /* by thread, else -1 */
	struct reading *readings; /* one for each event */
};

struct tally_request {
	const struct topology *topology;
	enum grouping grouping;
	const struct cpuset *cpus; /* NULL for all; groups with none of them are left out */
	int pid, tid;		   /* by thread, only these; -1 for any */
	const char *cgroup;	   /* by thread, only this one; NULL for any */
};

struct tally {
	ARRAY(struct tally_event) events;
	ARRAY(struct tally_row) rows;
	struct counts *sum; /* holds the names */
};

/* NULL parts are skipped, and with none the rows have no readings. */
void tally_init(struct tally *tally, const struct counts *const *parts, size_t count,
		const struct tally_request *request);
void tally_deinit(struct tally *tally);
/* Not counted if there is no such event. */
struct reading tally_reading(const struct tally *tally, const struct tally_row *row,
			     const char *event);
