/* Hands a recording's kernel records to the core, counted and weighed as perf report does. */
#pragma once

#include "sources/perfdata/cgroups.h"
#include "sources/perfdata/header.h"

/* Starts zeroed, but for the first two. */
struct replay {
	struct header *header;
	struct symbolizers *symbolizers;
	uint64_t newest;
	struct idmap counts; /* the last value that a sample read from each counter */
	struct recorded_cgroups cgroups;
	uint64_t lost_in_rings, lost_in_totals;
	uint64_t damaged, ownerless, unshown; /* records that were left out */
	struct perf_decoded decoded;
};

/* The time that replay_put will give it, or NO_TIME if that will not be in the past. */
uint64_t replay_peek_time(struct replay *replay, const struct raw_record *raw);
/* Returns its time; NO_TIME if nothing was put. */
uint64_t replay_put(struct replay *replay, const struct raw_record *raw, struct record_sink *sink);
/* Posts notices for what has been left out so far. */
void replay_confess(const struct replay *replay);
void replay_deinit(struct replay *replay);
