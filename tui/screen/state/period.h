/* Which stretch of time the screen shows, and which it is compared with. */
#pragma once

#include "core/model/history.h"
#include "core/model/mark.h"

#define WINDOW_ALL UINT64_MAX

enum {
	TREND_CELLS = 10
};

enum period_state {
	PERIOD_LATEST,
	PERIOD_FROZEN,
	PERIOD_REWOUND
};

struct period {
	const struct history *history;
	const struct marks *marks; /* NULL if history has everything */
	struct excerpt held;	   /* with marks: what history has */
	uint64_t least_step;	   /* with marks: shorter intervals are joined */
	bool is_recording;	   /* so its windows go on to hours */

	/* What the user has chosen. */
	enum period_state state;
	uint64_t window;
	uint64_t floor;	 /* where the user last zeroed */
	uint64_t target; /* a time in the window's last interval, unless it follows the latest */
	bool narrowed;	 /* since going to a finding, the window is the shortest */
	uint32_t sought; /* the kinds of finding that the last move went to */

	/* What is shown. Until history has the chosen window, it stays the earlier one. */
	bool is_current;
	uint64_t end;
	struct span span;     /* what the figures are of; empty in a gap */
	struct span trend;    /* ends with it, and is at least TREND_CELLS intervals if it can be */
	struct span baseline; /* empty if there is none */
	unsigned baseline_changes;
};

void period_deinit(struct period *period);
/* After the history has grown. */
void period_follow(struct period *period);
/* With marks, no change below shows until this is called, since it may need another excerpt. */
void period_choose_spans(struct period *period);

/* Where the chosen window ends, and its length. */
uint64_t period_target(const struct period *period);
uint64_t period_window(const struct period *period);
/* When the history or recording starts. */
uint64_t period_origin(const struct period *period);
/* The length of the intervals around the target, as they were measured. Never 0. */
uint64_t period_interval(const struct period *period);
/* How many of those make a step: with marks, about a tenth of the window. */
size_t period_stride(const struct period *period);
/* The mark after the gap in which the whole window lies; else NULL. */
const struct mark *period_gap(const struct period *period);

void period_toggle_freeze(struct period *period);
void period_zero(struct period *period, uint64_t floor);
/* To the next longer (1) or shorter (-1) one, going round. */
void period_step_window(struct period *period, int step);
/* By strides, and over gaps. Past the newest interval, it follows the latest again. */
void period_step(struct period *period, int steps);
/* The same by a twentieth of all intervals. */
void period_leap(struct period *period, int direction);
void period_seek(struct period *period, uint64_t time);
/* To the first window (-1), or to the latest (1). */
void period_seek_edge(struct period *period, int direction);
/* To the interval that ends then, alone, since a longer window would dilute its findings. */
void period_seek_findings(struct period *period, uint64_t end, uint32_t kinds);
void period_toggle_baseline(struct period *period);

static inline bool period_has_baseline(const struct period *period)
{
	return period->baseline.intervals.count;
}

/* Keeps only the latest stretch in which the event was sampled with stacks, if there is one. */
void span_keep_stacks(struct span *span, const struct sampled_event *event);
/*
 * Averages a rate, given for each interval of a span, over cells that divide its time evenly. NAN
 * stands for time that was not measured, which is left out, as gaps are.
 */
void span_resample(const struct span *span, const double *rates, double *cells, size_t count);
