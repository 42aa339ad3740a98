/* Applies records, in order of time, to the machine and to the interval that is being filled. */
#pragma once

#include "core/collect/synthesize.h"
#include "core/model/builder.h"
#include "core/symbols/loader.h"

/* Over a second, so that an interval of that length has its names asked for once. */
#define NAMES_PAUSE (1100 * MILLISECOND)

struct aggregator {
	struct machine machine;
	struct synthesizer synthesizer;
	struct builder builder;
	uint32_t interval_number;
	size_t named_frames; /* how many of the interval's the loader has been told of */
	uint64_t names_due, last_arrival;
	struct image_provider *provider;
	struct loader *loader;
	struct dso *unknown;
	bool live;
};

void aggregator_init(struct aggregator *aggregator, struct source *source,
		     struct image_provider *provider, struct loader *loader,
		     const struct order *order);
void aggregator_deinit(struct aggregator *aggregator);

/*
 * False if the record is a sample whose unwind rules are still loading: try it again. Without
 * patience its stack is cut there instead.
 */
bool aggregator_apply(struct aggregator *aggregator, const struct record *record, bool patient);
/* Takes the unwind rules that have loaded. */
void aggregator_take_rules(struct aggregator *aggregator);
/* If it is time, has the names of new frames read, while their files are still there. */
void aggregator_ask_names(struct aggregator *aggregator, uint64_t time);
/* Ends the interval, which takes the report's counts, and starts the next. */
struct interval *aggregator_seal(struct aggregator *aggregator, uint64_t end,
				 const struct source_report *report);
