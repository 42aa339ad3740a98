/* What a time line shows of a recording, without reading its samples. */
#pragma once

#include "core/base/array.h"

/* Why intervals are missing. Files store these numbers. */
enum gap_cause {
	GAP_NONE,
	GAP_NOT_RECORDING, /* between two runs */
	GAP_DISK_FULL,
	GAP_DISK_STALLED,
	GAP_WRITE_FAILED,
	GAP_DAMAGE,
	GAP_CAUSE_COUNT
};

/* One interval, or several neighbours where there are very many. */
struct mark {
	uint64_t start, end;
	int64_t wall_offset; /* from those to Unix time; 0 if unknown */
	uint64_t cells;	     /* what it costs to read */
	float load;	     /* how many CPUs the target kept busy */
	uint32_t findings;   /* a bit for each finding_kind */
	enum gap_cause gap;  /* before it */
};

struct marks {
	ARRAY(struct mark) all; /* in order of time, with no overlap */
};

static inline void marks_copy(struct marks *copy, const struct marks *marks)
{
	*copy = (struct marks){};
	array_reserve(&copy->all, marks->all.count);
	array_each(mark, &marks->all)
		copy->all.items[copy->all.count++] = *mark;
}

/* The stored intervals that end after `from` and start before `to`. */
struct excerpt {
	uint64_t from, to; /* with UINT64_MAX for `to`, also those that are written later */
	uint64_t step;	   /* neighbours may be joined into intervals of up to this length */
	uint64_t
		anchor; /* unless 0, none is joined across a whole number of steps from this time */
};
