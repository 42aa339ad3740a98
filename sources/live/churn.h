/*
 * A task's own event starts with a whole period to go, so one that lives less than that is never
 * sampled. Where a target has many such tasks, its CPUs are sampled instead.
 */
#pragma once

#include "core/base/common.h"

#define CHURN_TOPIC "brief tasks"

struct instruments;

/* Zeroed with each new sampler. */
struct churn {
	uint64_t earlier_samples; /* when the count of exits began */
	unsigned exits;
	bool answered;
};

/* Takes in one drain's exits from the target, and acts if too much of its time goes unsampled. */
void churn_follow(struct instruments *instruments, unsigned exits);
