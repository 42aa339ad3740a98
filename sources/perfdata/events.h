/* The events that a recording sampled, and which of them each record is from. Starts zeroed. */
#pragma once

#include "core/base/error.h"
#include "core/base/idmap.h"
#include "core/base/stringset.h"
#include "core/model/source.h"
#include "sources/perf/decode.h"
#include "sources/perfdata/format.h"

enum {
	RECORDED_EVENT_LIMIT = 16384,
	RECORDED_ID_LIMIT = 1 << 22,
	SHOWN_EVENT_LIMIT = 255,
};

struct recorded_event {
	struct perf_layout layout;
	struct sampled_event sampled;
	char *given_name; /* by the file; or NULL */
	bool shown;
};

struct recorded_events {
	ARRAY(struct recorded_event *) all;
	struct idmap by_id;
	struct stringset names;
	size_t settled; /* how many have their layout and name for good */
	ARRAY(const struct sampled_event *) shown; /* in the file's order */
	struct capture capture;
};

/* The attr may be of any version. */
bool recorded_events_add(struct recorded_events *events, struct cursor attr, struct cursor ids,
			 struct error *error);
/* Names from the header's description of all events, and from a record that updates one. */
bool recorded_events_describe(struct recorded_events *events, struct cursor description);
void recorded_events_update(struct recorded_events *events, struct cursor update);
/* Makes the events that were added since the last call ready. arch is uname's, or NULL. */
void recorded_events_settle(struct recorded_events *events, const char *arch);

/* NULL for a sample whose id no event has. */
struct recorded_event *recorded_events_owner(const struct recorded_events *events,
					     const struct raw_record *raw);
/* False if too many are shown already. */
bool recorded_events_show(struct recorded_events *events, struct recorded_event *event);
void recorded_events_deinit(struct recorded_events *events);
