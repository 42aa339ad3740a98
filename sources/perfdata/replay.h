/* Passes a perf.data's kernel records to the core, counted and weighted as by perf report. */
#pragma once

#include "sources/perfdata/deferred.h"
#include "sources/perfdata/header.h"
#include "sources/perfdata/waits.h"

/* Set the first two fields and zero the rest. */
struct perfdata_replay {
	struct perfdata_header *header;
	struct symbolizers *symbolizers;
	uint64_t newest;
	struct idmap counts;	   /* the last value that a sample read from each counter */
	struct idmap cgroup_paths; /* by id, from perf record --all-cgroups */
	struct perfdata_waits waits;
	struct deferred_callchains deferred;
	uint64_t lost_in_rings, lost_in_totals;
	uint64_t damaged, unknown_event, unshown; /* records that were left out */
	struct perf_decoded decoded;
};

/* The record's own timestamp, without replaying it; NO_TIME if it has none. */
uint64_t replay_peek_time(struct perfdata_replay *replay, const struct perfdata_record *raw);
/* Returns the time that it gave the record; NO_TIME if the record was dropped. */
uint64_t replay_put(struct perfdata_replay *replay, const struct perfdata_record *raw,
		    struct record_sink *sink);
/* Posts notices for what has been left out so far. */
void replay_post_notices(const struct perfdata_replay *replay);
void replay_deinit(struct perfdata_replay *replay);
