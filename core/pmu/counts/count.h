/* One event's count on one CPU or thread, and scaling for multiplexed counters. */
#pragma once

#include "core/base/common.h"

struct reading {
	double value;	/* in the event's unit */
	bool counted;	/* if not, it is "-" or null */
	bool estimated; /* scaled up from a part of the time */
};

/* A zeroed count means that the event does not apply here, and changes no sum. */
struct count {
	double value;
	float covered; /* the nanoseconds that the value covers */
	float missed;  /* the nanoseconds in which the event was wanted but never ran */
	bool counted, estimated;
};

/* The change in a perf event's value, time_enabled and time_running. */
struct counter_delta {
	uint64_t value, enabled, running;
};

static inline struct count count_exact(double value)
{
	return (struct count){ .value = value, .counted = true };
}

/* Scales a counter that ran for only a part of the wanted nanoseconds. */
struct count count_scaled(double value, uint64_t wanted, uint64_t running);
/*
 * A task's counter that is bound to one CPU stays enabled while the task runs elsewhere. This is
 * the time that it should have run, given how long a clock that is bound in the same way did. The
 * clock is read first, so the counter can get ahead; lead carries that from one call to the next.
 */
uint64_t count_time_on_cpu(uint64_t running, uint64_t clock, uint64_t *lead);
/*
 * A task's counters on the PMUs of a hybrid machine are all enabled while it runs on any. This is
 * the time that one of them should have run, given how long they ran between them.
 */
uint64_t count_share_of_time(const struct counter_delta *counter, uint64_t all_running);

void count_add(struct count *sum, const struct count *part);
/* Extrapolates over the missed time, at the rate of the covered time. */
struct reading count_reading(const struct count *count);
