/* A filter of records, for a part of a recording: samples outside it go, and the sideband stays. */
#pragma once

#include "core/model/record.h"

struct perfdata_clip {
	struct record_sink sink;
	struct record_sink *next; /* set before each use of the sink */
	uint64_t from, to;	  /* on the records' clock; `to` is outside */
	uint64_t first, last;	  /* of the whole recording so far; first > last before any */
	bool has_samples;	  /* within the part */
	bool has_from, has_to;	  /* that bound has been put, as a time */
};

/* since and until are in Unix time, or 0. */
void clip_init(struct perfdata_clip *clip, uint64_t since, uint64_t until, int64_t wall_offset);
