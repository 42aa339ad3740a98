/* Where each kind of finding begins, by the marks of a recording or of a live history. */
#pragma once

#include "core/findings/findings.h"

struct episode {
	const struct mark *mark; /* its first; NULL if there is no such episode */
	uint32_t kinds;		 /* a bit for each finding_kind that begins there */
	uint64_t end;		 /* of the one that lasts longest */
	size_t number, total;	 /* it is the nth, from 1 */
};

/* A zeroed one is ready for the first mark. */
struct episode_scan {
	uint64_t seen[FINDING_KIND_COUNT]; /* when each kind last was; or 0 */
};

/* Takes the marks in order, and gives the kinds that begin at this one. */
uint32_t episodes_begun(struct episode_scan *scan, const struct mark *mark);
/* The first whose first mark ends after the time or, backwards, the last that ends before it. */
struct episode episode_find(const struct marks *marks, uint64_t time, bool backwards);

/* Makes the marks those of the span's intervals. Only intervals that are new cost anything. */
void marks_follow_span(struct marks *marks, const struct span *span);
