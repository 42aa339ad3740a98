/*
 * Since Linux 6.19 a sample may hold a cookie in place of its user callchain. That follows in a
 * record of its own when the thread returns to user space. The two can be in different CPUs' rings,
 * so either may come first in a recording.
 */
#pragma once

#include "core/base/idmap.h"
#include "core/model/record.h"

/* A zeroed one is empty. */
struct deferred_callchains {
	struct idmap by_cookie;
	uint64_t records; /* that it has taken */
	uint64_t horizon;
};

/* Passes the sample on once it has its user callchain. */
void deferred_put_sample(struct deferred_callchains *deferred, uint64_t cookie,
			 const struct record *record, struct record_sink *sink);
/* The record is a sample that has only its time and its user callchain. */
void deferred_put_callchain(struct deferred_callchains *deferred, uint64_t cookie,
			    const struct record *record, struct record_sink *sink);
/*
 * Takes the time up to which the recording has been read, and returns that up to which all samples
 * have been passed on. Those that have waited too long go on with their stacks cut.
 */
uint64_t deferred_advance(struct deferred_callchains *deferred, uint64_t horizon,
			  struct record_sink *sink);
/* Passes on the rest, if there is a sink, and leaves it empty. */
void deferred_flush(struct deferred_callchains *deferred, struct record_sink *sink);
