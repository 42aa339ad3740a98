/*
 * A task's own event runs for a whole period on each CPU before its first sample, and a clock runs
 * on in a kernel that it may not sample. This squares an interval's samples with what was counted.
 */
#pragma once

#include "sources/instruments/sampler/evlist.h"

#define UNSAMPLED_TOPIC "unsampled"

bool unsampled_applies(const struct evsel *evsel);
/* As an interval ends, after its samples have been read and its channel counted. */
void unsampled_put(const struct instrument_context *context, struct channel *channel, uint64_t now,
		   struct record_sink *sink);
