/* Which stretch of time the screen shows, and which it is compared with. */
#pragma once

#include "core/model/history.h"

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
	enum period_state state;
	uint64_t window;
	uint64_t floor;	      /* where the user last zeroed */
	uint64_t end;	      /* unless it follows the latest */
	struct span span;     /* what the figures are of */
	struct span trend;    /* ends with it, and is at least TREND_CELLS intervals if it can be */
	struct span baseline; /* empty if there is none */
	unsigned baseline_changes;
};

void period_deinit(struct period *period);
/* After the history has grown. */
void period_follow(struct period *period);

void period_toggle_freeze(struct period *period);
void period_zero(struct period *period, uint64_t floor);
void period_next_window(struct period *period);
/* By whole intervals. Past the newest, it follows the latest again. */
void period_step(struct period *period, int steps);
/* To the interval that holds the time. */
void period_seek(struct period *period, uint64_t time);
void period_toggle_baseline(struct period *period);

static inline bool period_has_baseline(const struct period *period)
{
	return period->baseline.intervals.count;
}

/* Keeps only the latest stretch in which the event was sampled with stacks, if there is one. */
void span_keep_stacks(struct span *span, const struct sampled_event *event);
/*
 * Averages a rate, given for each interval of a span, over cells that divide its time evenly. NAN
 * stands for time that was not measured, which is left out.
 */
void span_resample(const struct span *span, const double *rates, double *cells, size_t count);
