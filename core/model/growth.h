/*
 * Tells whether a process's memory grows steadily, from readings about a second apart or closer.
 * It goes by the floor, the lowest reading in each stretch of time, so that memory which comes and
 * goes does not count. Wider stretches find slower growth, and growth in steps.
 */
#pragma once

#include "core/base/common.h"

enum {
	GROWTH_WIDTHS = 5,
	GROWTH_FLOORS = 5,
};

struct memory_reading {
	double time, bytes; /* the time is in seconds */
};

/* The stretches of one width. */
struct floor_series {
	struct memory_reading floors[GROWTH_FLOORS]; /* the oldest first */
	unsigned count;
	double start;		      /* of the stretch that has not ended */
	struct memory_reading lowest; /* in it */
	double records[2]; /* the highest of the earlier floors, in this era and in the last */
	double era;	   /* when this one began */
};

/* A zeroed one has had no reading. */
struct growth {
	double rate;	/* in bytes a second while it is steady; else 0 */
	double seconds; /* for which it has been */

	struct floor_series series[GROWTH_WIDTHS];
	bool has_readings;
	unsigned width; /* the index of the series that shows it */
	double began, ended;
};

void growth_feed(struct growth *growth, double time, double bytes);
