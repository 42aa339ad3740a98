/* The events (attrs) of a perf.data, and which of them each record belongs to. Starts zeroed. */
#pragma once

#include "core/base/error.h"
#include "core/base/idmap.h"
#include "core/base/stringset.h"
#include "core/model/builder.h"
#include "core/model/source.h"
#include "sources/perf/decode.h"
#include "sources/perfdata/format.h"

enum {
	PERFDATA_EVENT_LIMIT = 16384,
	PERFDATA_ID_LIMIT = 1 << 22,
};

#define UNWANTED SIZE_MAX

struct perfdata_event {
	struct perf_layout layout;
	struct sampled_event sampled;
	char *given_name; /* from the file; or NULL */
	/* Whose its samples count as: its own, or a twin's on another core PMU. NULL for a dummy.
	 */
	struct perfdata_event *leader;
	size_t rank; /* of a leader: among the names of -e, or UNWANTED */
	bool has_twins, shown;
};

static inline bool is_wait(const struct perfdata_event *event)
{
	return event->sampled.unit == WEIGHT_WAIT_TIME;
}

struct perfdata_events {
	ARRAY(struct perfdata_event *) all;
	struct idmap by_id;
	struct stringset names;
	ARRAY(char *) wanted;			   /* the names of -e; none takes every event */
	ARRAY(struct perfdata_event *) leaders;	   /* the wanted, by rank and then as in the file */
	size_t finalized;			   /* how many have their final layout and name */
	ARRAY(const struct sampled_event *) shown; /* of the leaders, in their order */
	struct capture capture;
	bool has_waits;
};

/* The attr may have the size of any kernel version. */
bool perfdata_events_add(struct perfdata_events *events, struct cursor attr, struct cursor ids,
			 struct error *error);
/* These take names from the HEADER_EVENT_DESC section and from PERF_RECORD_EVENT_UPDATE. */
bool perfdata_events_read_desc(struct perfdata_events *events, struct cursor description);
void perfdata_events_update(struct perfdata_events *events, struct cursor update);
/* Keeps to the events in this list, as -e has it, and in the others. It precedes the next call. */
void perfdata_events_want(struct perfdata_events *events, const char *list);
/* Names and lays out the events added since the last call. arch is uname's, or NULL. */
void perfdata_events_finalize(struct perfdata_events *events, const char *arch);
/* Fails if a wanted name is that of no event. */
bool perfdata_events_check_wanted(const struct perfdata_events *events, struct error *error);

/* The record's event; NULL for a sample with an unknown id. At least one event must exist. */
struct perfdata_event *perfdata_event_of(const struct perfdata_events *events,
					 const struct perfdata_record *raw);
/* False if too many are shown already. */
bool perfdata_events_show(struct perfdata_events *events, struct perfdata_event *leader);
void perfdata_events_deinit(struct perfdata_events *events);
