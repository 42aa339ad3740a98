/* A sampled event's hardware counter: whether it interrupts, and how much of the time it runs. */
#pragma once

#include "sources/instruments/sampler/evlist.h"

/* False, with the reason, if the core PMU opens events and would still give no samples. */
bool counter_can_sample(struct error *reason);
/* Before each reading of an event that is on the PMU. Sets its rings' scales. */
void counter_update(const struct instrument_context *context, struct evsel *evsel, uint64_t now,
		    bool closing);
