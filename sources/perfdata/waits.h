/*
 * The samples of perf record --off-cpu. Most are totals for a thread and stack, written when the
 * recording ends. Newer versions also write each long wait as it ends, and keep the thread, the
 * time and the stack of both kinds in raw data. Starts zeroed.
 */
#pragma once

#include "core/base/idmap.h"
#include "sources/perf/decode.h"

struct perfdata_waits {
	uint8_t *is_process; /* a bit for each id that is a process's; NULL before the first */
	struct idmap waited; /* by tid: nanoseconds so far */
	uint64_t began;	     /* the earliest time at which the recording is known to have run */
};

/* Whether an event with this name and layout is perf's waiting time. */
bool waits_is_event(const char *name, const struct perf_event_attr *attr);
/* Takes each record of a recording that has waits, apart from the waits. */
void waits_note_record(struct perfdata_waits *waits, const struct record *record, bool timed);
/* Fills in a sample from its raw data, if it has any, with its cgroup's id. False if damaged. */
bool waits_unpack(const struct perfdata_waits *waits, const struct perf_event_attr *attr,
		  struct perf_decoded *decoded, uint64_t *cgroup);
/*
 * A recording lasts at least as long as any thread waits, though few other records may show that.
 * So this moves a total's time on as far as that takes. Returns the time at which the wait began,
 * or for a total the recording.
 */
uint64_t waits_place(struct perfdata_waits *waits, struct record *sample, bool is_total);
void waits_deinit(struct perfdata_waits *waits);
