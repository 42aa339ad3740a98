/*
 * Varies the period of a clock on whole CPUs. The kernel fires timers that are due together in one
 * interrupt, so a task that sleeps for a fixed time can fall into step with a fixed period, wake
 * just after each sample, and get none.
 */
#pragma once

#include "sources/perf/channel.h"

struct clock_period {
	uint64_t start, length;
	uint64_t carried; /* the time since the last tick of the period before, when this one began
			   */
};

struct cpu_periods {
	struct clock_period now, before;
};

/* A zeroed one changes nothing. */
struct jitter {
	uint64_t mean, next_change, random;
	ARRAY(struct cpu_periods) cpus; /* by CPU number */
};

/* For a channel that has just been opened at a frequency. */
void jitter_init(struct jitter *jitter, const struct channel *channel);
void jitter_deinit(struct jitter *jitter);
/* After each reading of the channel. */
void jitter_update(struct jitter *jitter, const struct channel *channel, uint64_t now);
/* Sets a sample's weight, as the kernel goes on reporting the first period. */
void jitter_weigh(const struct jitter *jitter, struct record *sample);
