/* A sampled event's hardware counter: whether it interrupts, and how much of the time it runs. */
#pragma once

#include "sources/instruments/sampler/evlist.h"

/* Fails, with EBUSY, if the capture needs the core PMU, which would open it and give no samples. */
bool counter_check(const struct capture *capture, struct error *error);
/* Before each reading of an event that is on the PMU. Sets its rings' scales. */
void counter_update(const struct instrument_context *context, struct evsel *evsel, uint64_t now,
		    bool closing);
/* At the end of an interval. Marks the events that took turns, and names one that got none. */
void counter_report(struct evlist *evlist, uint64_t now, struct record_sink *sink);
